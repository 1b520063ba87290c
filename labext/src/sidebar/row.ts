/** One variable's row. Its buttons outlast updates, so focus and clicks survive a training loop. */
import { button, div, h, iconButton, prose, put } from "../inspector/dom";
import { figure, shapeText } from "../inspector/format";
import { tensorView } from "../inspector/heat";
import { linePlot } from "../inspector/plots/line-plot";
import { changeCurve, type Curve, gradientCurve, valueCurve } from "./curves";
import { sparkline } from "./sparkline";
import type { Badge, Figure, Row } from "./types";

const CARET = "M6 3l5 5-5 5z";
const HEAT_MAP_WIDTH = 200;
export const BADGES: Record<Badge, string> = {
  None: "None",
  NaN: "NaN",
  inf: "inf",
  zero: "all zero",
};
export const HOW = { trainable: "trainable", watch: "by watch" };

export interface RowActions {
  goTo(row: Row): void;
  askForHeatMaps(row: Row): void;
}

export type Heading = [tag: "h4" | "h5", name: string, kind: string];

export class RowView {
  readonly node = h("li", { class: "tl-var" });
  readonly main = button("", () => this.actions.goTo(this.row), { class: "tl-var-main" });
  private caret = iconButton("Heat maps", CARET, () => this.setOpen(!this.isOpen));
  private headings = div("tl-var-group");
  private why = div("tl-var-why");
  private details = div("tl-var-details");

  constructor(
    private row: Row,
    private actions: RowActions,
    private opened: Set<number>,
  ) {
    this.main.title = "Go to its cell";
    this.main.tabIndex = this.caret.tabIndex = -1;
    put(this.node, this.headings, this.caret, this.main, this.why, this.details);
    this.node.addEventListener("keydown", (event) => {
      const isOurs = event.target === this.main || event.target === this.caret; // not a plot's
      if (isOurs && (event.key === "ArrowRight" || event.key === "ArrowLeft")) {
        event.preventDefault();
        this.setOpen(event.key === "ArrowRight");
      }
    });
  }

  /** Take newer facts, for the next `draw`. False if they are the same. */
  take(row: Row): boolean {
    const before = this.row;
    this.row = row;
    if (before.value.tensor) {
      this.fetchIfNeeded();
    }
    return row !== before || !this.node.dataset.name;
  }

  /** Of the groups that begin with this row. */
  setHeadings(headings: Heading[]): void {
    const key = headings.join();
    if (key !== (this.headings.dataset.key ?? "")) {
      this.headings.dataset.key = key;
      const nodes = headings.map(([tag, name, kind]) =>
        h(tag, {}, name, " ", span("tl-faint", kind)),
      );
      put(this.headings, ...nodes);
    }
  }

  /** Only one row of a list is a stop for the Tab key. The arrow keys stand in for its caret. */
  setTabStop(isStop: boolean): void {
    this.main.tabIndex = isStop ? 0 : -1;
  }

  private get isOpen(): boolean {
    return this.opened.has(this.row.id);
  }

  private setOpen(isOpen: boolean): void {
    this.opened[isOpen ? "add" : "delete"](this.row.id);
    this.draw();
    this.fetchIfNeeded();
  }

  private fetchIfNeeded(): void {
    if (this.isOpen && !this.row.value.tensor) {
      this.actions.askForHeatMaps(this.row);
    }
  }

  draw(): void {
    const { row, isOpen } = this;
    this.node.dataset.name = row.name;
    this.node.dataset.severity = row.finding?.severity ?? "";
    this.caret.ariaLabel = `Heat maps of ${row.name}`;
    this.caret.ariaExpanded = this.main.ariaExpanded = String(isOpen);
    put(this.main, heading(row), facts(row));
    put(this.why, ...explanation(row));
    put(this.details, ...(isOpen ? details(row) : []));
  }
}

function span(className: string, ...children: Parameters<typeof div>[1][]): HTMLElement {
  // The space keeps words apart for a screen reader.
  return h("span", { class: className }, ...children, " ");
}

function heading(row: Row): HTMLElement {
  const about = [`${shapeText(row.shape)} ${row.dtype}`, row.how && HOW[row.how]];
  return span(
    "tl-var-heading",
    span(row.named ? "tl-var-name" : "tl-var-name tl-unnamed", row.name),
    span("tl-var-about", about.filter(Boolean).join(" · ")),
  );
}

function facts(row: Row): HTMLElement {
  const value = line(
    "value",
    "value",
    row.value.text,
    flag(row.valueBadge),
    spark(valueCurve(row)),
  );
  return span("tl-var-facts", value, ...gradientLines(row), ...changeLines(row));
}

function gradientLines(row: Row): HTMLElement[] {
  const { gradient, old } = row;
  const label = row.jacobian ? "Jacobian" : "gradient";
  if (gradient === undefined) {
    const why = row.inPractice ? "hidden for practice" : "not asked for yet";
    return row.how && !row.compiled ? [line("unasked", label, why)] : [];
  }
  if (old) {
    return [line("old", label, gradient?.text ?? "None", span("tl-flag tl-flag-old", "old"))];
  }
  const lines = [line("gradient", label, gradient?.text ?? "", flag(row.badge))];
  return gradient
    ? [...lines, line("norm", "its norm", figure(gradient.norm), spark(gradientCurve(row)))]
    : lines;
}

function changeLines(row: Row): HTMLElement[] {
  const latest = row.compiled?.changes.at(-1);
  if (!latest || latest[2] === null) {
    return [];
  }
  return [
    line("change", "change", figure(latest[2], 3), spark(changeCurve(row))),
    line("when", "", `in ${row.compiled?.unit} ${latest[0].toLocaleString("en")}`),
  ];
}

function line(kind: string, label: string, text: string, ...ends: (Element | null)[]) {
  const parts = [span("tl-label", label), text && span("tl-figure", text), ...ends];
  return span(`tl-var-line tl-var-${kind}`, ...parts);
}

function flag(badge?: Badge | null): HTMLElement | null {
  return badge ? span(`tl-flag tl-flag-${badge}`, BADGES[badge]) : null;
}

function spark(curve: Curve | null): SVGElement | null {
  return curve && sparkline(curve);
}

function explanation({ reason, finding }: Row) {
  const about = { class: "tl-var-finding", "data-severity": finding?.severity };
  return [
    reason && div("tl-faint", ...prose(reason)),
    finding && h("div", about, ...prose(`${finding.message} ${finding.fix}`)),
  ];
}

function details(row: Row): HTMLElement[] {
  const plot = (curve: Curve | null, scale: "linear" | "auto") =>
    curve?.ys.some((y) => typeof y === "number")
      ? [linePlot(curve.title, curve.unit, { title: "", scale }, curve.xs, curve.ys)]
      : [];
  const label = `${row.old ? "old " : ""}${row.jacobian ? "Jacobian" : "gradient"}`;
  return [
    heatMap("value", row.value),
    ...(row.gradient ? [heatMap(label, row.gradient)] : []),
    ...plot(valueCurve(row), "linear"),
    ...plot(gradientCurve(row) ?? changeCurve(row), "auto"),
  ];
}

function heatMap(title: string, { tensor, text }: Figure): HTMLElement {
  // Given a second line, even a short vector is drawn. Its numbers are in the row already.
  const picture = tensor
    ? tensorView({ ...tensor, lines: [shapeText(tensor.shape), text] }, HEAT_MAP_WIDTH)
    : div("tl-faint", "It comes as soon as the kernel is free.");
  return div("tl-var-map", div("tl-caption", title), picture);
}
