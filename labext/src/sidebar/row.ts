/** One variable's row. Its buttons outlast updates, so focus and clicks survive a training loop. */
import { button, div, h, iconButton, prose, put } from "../inspector/dom";
import { figure, product, shapeText } from "../inspector/format";
import { tensorView } from "../inspector/heat";
import { linePlot } from "../inspector/plots/line-plot";
import type { Cell } from "../inspector/types";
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

export class RowView {
  readonly node = h("li", { class: "tl-var" });
  readonly main = button("", () => this.actions.goTo(this.row), { class: "tl-var-main" });
  private caret = iconButton("Heat maps", CARET, () => this.setOpen(!this.isOpen));
  private why = div("tl-var-why");
  private details = div("tl-var-details");

  constructor(
    private row: Row,
    private actions: RowActions,
    private opened: Set<number>,
  ) {
    this.main.title = "Go to its cell";
    this.main.tabIndex = this.caret.tabIndex = -1;
    put(this.node, this.caret, this.main, this.why, this.details);
    this.node.addEventListener("keydown", (event) => {
      if (event.key === "ArrowRight" || event.key === "ArrowLeft") {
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

  /** Only one row of a list is a stop for the Tab key. */
  setTabStop(isStop: boolean): void {
    this.main.tabIndex = this.caret.tabIndex = isStop ? 0 : -1;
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
    this.caret.ariaExpanded = String(isOpen);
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
  const { gradient, history = [] } = row;
  const calls = history.map((point) => point[0]);
  const spark = (title: string, ys: (Cell | null)[]) =>
    history.length > 1 && ys.some((y) => y !== null) && sparkline(title, calls, ys);
  const line = (kind: string, label: string, text: string, end?: Element | false | null) =>
    span(
      `tl-var-line tl-var-${kind}`,
      span("tl-label", label),
      text && span("tl-figure", text),
      end,
    );
  const badge = row.badge && span(`tl-flag tl-flag-${row.badge}`, BADGES[row.badge]);
  const label = row.jacobian ? "Jacobian" : "gradient";
  return span(
    "tl-var-facts",
    line("value", "value", row.value.text, spark(valueTitle(row), values(row))),
    gradient === undefined
      ? row.how && line("unasked", label, "not asked for yet")
      : line("gradient", label, gradient?.text ?? "", badge),
    gradient && line("norm", "its norm", figure(gradient.norm), spark("gradient norm", norms(row))),
  );
}

function explanation({ reason, finding }: Row) {
  const about = { class: "tl-var-finding", "data-severity": finding?.severity };
  return [
    reason && div("tl-faint", ...prose(reason)),
    finding && h("div", about, ...prose(`${finding.message} ${finding.fix}`)),
  ];
}

function details(row: Row): HTMLElement[] {
  const calls = (row.history ?? []).map((point) => point[0]);
  const plot = (title: string, ys: (Cell | null)[], scale: "linear" | "auto") =>
    calls.length > 1 && ys.some((y) => typeof y === "number")
      ? [linePlot(title, "gradient call", { title: "", scale }, calls, ys)]
      : [];
  return [
    heatMap("value", row.value),
    ...(row.gradient ? [heatMap(row.jacobian ? "Jacobian" : "gradient", row.gradient)] : []),
    ...plot(valueTitle(row), values(row), "linear"),
    ...plot("gradient norm", norms(row), "auto"),
  ];
}

function heatMap(title: string, { tensor, text }: Figure): HTMLElement {
  // Given a second line, even a short vector is drawn. Its numbers are in the row already.
  const picture = tensor
    ? tensorView({ ...tensor, lines: [shapeText(tensor.shape), text] }, HEAT_MAP_WIDTH)
    : div("tl-faint", "It comes as soon as the kernel is free.");
  return div("tl-var-map", div("tl-caption", title), picture);
}

function valueTitle(row: Row): string {
  return product(row.shape) === 1 ? "value" : "norm of the value";
}

function values(row: Row): Cell[] {
  return (row.history ?? []).map((point) => point[1]);
}

function norms(row: Row): (Cell | null)[] {
  return (row.history ?? []).map((point) => point[2]);
}
