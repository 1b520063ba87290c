/** A titled list of rows. It touches only the rows that changed, and the arrow keys walk it. */
import { h, put } from "../inspector/dom";
import { type Heading, type RowActions, RowView } from "./row";
import type { Row } from "./types";

const ROWS_AT_ONCE = 25;

export class Section {
  readonly node: HTMLElement;
  protected list = h("ul");
  private count = h("span", { class: "tl-count" });

  constructor(title: string) {
    const heading = h("h3", {}, title, " ", this.count);
    this.node = h("section", { "aria-label": title, hidden: true }, heading, this.list);
  }

  protected setCount(count: number, text = count.toLocaleString("en")): void {
    this.node.hidden = !count;
    put(this.count, text);
  }
}

export class RowList extends Section {
  private views = new Map<number, RowView>();
  private opened = new Set<number>();
  private shown: RowView[] = [];
  private tabStop?: RowView;
  private undrawn = new Set<RowView>();
  private timer?: number;

  constructor(
    title: string,
    private actions: RowActions,
  ) {
    super(title);
    this.list.addEventListener("keydown", (event) => this.onKey(event));
    this.list.addEventListener("focusin", (event) => this.setTabStop(this.viewAt(event)));
  }

  /** `shown` are those of `all` that pass the filter, in order. The others stay open or shut. */
  show(opened: Set<number> | undefined, all: Row[], shown: Row[], isGrouped: boolean): void {
    if (opened && opened !== this.opened) {
      this.opened = opened;
      this.views.clear();
    }
    const ids = new Set(all.map((row) => row.id));
    this.views.forEach((_, id) => ids.has(id) || this.views.delete(id));
    this.shown = shown.map((row) => this.viewOf(row));
    this.drawSome();
    this.shown.forEach((view, i) =>
      view.setHeadings(isGrouped ? headings(shown[i], shown[i - 1]) : []),
    );
    this.arrange(this.shown.map((view) => view.node));
    this.setTabStop(this.shown.find((view) => view === this.tabStop) ?? this.shown[0]);
    const counts = shown.length < all.length ? [shown.length, all.length] : [all.length];
    this.setCount(shown.length, counts.map((count) => count.toLocaleString("en")).join(" of "));
  }

  private viewOf(row: Row): RowView {
    const view = this.views.get(row.id) ?? new RowView(row, this.actions, this.opened);
    this.views.set(row.id, view);
    if (view.take(row)) {
      this.undrawn.add(view);
    }
    return view;
  }

  /** A slice at a time, so that a thousand changed rows do not hold up the typing. */
  private drawSome(): void {
    for (const view of [...this.undrawn].slice(0, ROWS_AT_ONCE)) {
      this.undrawn.delete(view);
      view.draw();
    }
    window.clearTimeout(this.timer);
    if (this.undrawn.size) {
      this.timer = window.setTimeout(() => this.drawSome());
    }
  }

  private arrange(nodes: HTMLElement[]): void {
    const present = [...this.list.children];
    if (present.length !== nodes.length || nodes.some((node, i) => node !== present[i])) {
      const focused = this.list.querySelector<HTMLElement>(":focus");
      this.list.replaceChildren(...nodes);
      focused?.focus({ preventScroll: true });
    }
  }

  private viewAt(event: Event): RowView | undefined {
    return this.shown.find((view) => view.node.contains(event.target as Node));
  }

  private setTabStop(view?: RowView): void {
    this.tabStop?.setTabStop(false);
    (this.tabStop = view)?.setTabStop(true);
  }

  private onKey(event: KeyboardEvent): void {
    const at = this.shown.indexOf(this.viewAt(event)!);
    const places = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: this.shown.length - 1 };
    if (event.key in places && !event.defaultPrevented) {
      event.preventDefault();
      this.shown[places[event.key as keyof typeof places]]?.main.focus();
    }
  }
}

/** Those of the model and the layer that begin at this row. */
function headings({ owner }: Row, above?: Row): Heading[] {
  if (!owner) {
    return [];
  }
  const isNewModel = owner.model !== above?.owner?.model;
  const isNewLayer = isNewModel || owner.layer !== above?.owner?.layer;
  const model: Heading = ["h4", owner.model, ""];
  const layer: Heading = ["h5", owner.layer || "its own weights", owner.kind];
  return [
    ...(isNewModel ? [model] : []),
    ...(isNewLayer && (owner.layer || !isNewModel) ? [layer] : []),
  ];
}
