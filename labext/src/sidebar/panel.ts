/** The "Watched variables" panel: it draws the model of the active notebook. */
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import { Widget } from "@lumino/widgets";
import { button, div, h, prose, put } from "../inspector/dom";
import { PRACTICE_EVENT } from "../inspector/practice/screen/entry";
import { tooltip } from "../inspector/tooltip";
import { adviceFor, type Commands } from "./advice";
import { goToCell, withoutAnswers } from "./cells";
import { RowList } from "./list";
import { WatchModel } from "./model";
import { arranged, BY_LAYER, ORDERS } from "./order";
import type { RowActions } from "./row";
import { TapeList } from "./tapes";
import type { Row } from "./types";

export const TITLE = "Watched variables";

export class WatchPanel extends Widget {
  private models = new WeakMap<NotebookPanel, WatchModel>();
  private rowActions: RowActions = {
    goTo: (row) => void this.goTo(row),
    askForHeatMaps: (row) => this.model?.askForHeatMaps(row),
  };
  private notebookName = div("tl-sidebar-notebook");
  private filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  private order = h(
    "select",
    { "aria-label": "Sort by" },
    ...Object.keys(ORDERS).map((name) => h("option", {}, name)),
  );
  private controls = div("tl-sidebar-controls", this.filter, this.order);
  private advice = h("div", { class: "tl-advice", role: "status" });
  private notices = h("div", { class: "tl-notices", role: "status" });
  private watched = new RowList("Watched", this.rowActions);
  private unwatched = new RowList("Used but not watched", this.rowActions);
  private tapes = new TapeList("Live tapes");
  /** Why the last click led nowhere. */
  private missingCell = "";

  constructor(
    private tracker: INotebookTracker,
    private commands: Commands,
  ) {
    super();
    this.id = "tapelab-sidebar";
    this.addClass("tl-themed");
    Object.assign(this.node, { role: "region", ariaLabel: TITLE, tabIndex: -1 });
    this.tapes.node.className = "tl-sidebar-tapes";
    Object.assign(this.tapes.node, { tabIndex: 0 }); // it can scroll
    put(
      this.node,
      div("tl-sidebar-head", h("h2", {}, TITLE), this.notebookName, this.controls),
      this.notices,
      div("tl-sidebar-body", this.advice, this.watched.node, this.unwatched.node),
      this.tapes.node,
      tooltip(this.node),
    );
    this.controls.addEventListener("input", () => this.update());
    this.node.addEventListener("keydown", (event) => this.onKey(event));
    document.addEventListener(PRACTICE_EVENT, () => this.update());
    tracker.forEach((notebook) => this.follow(notebook));
    tracker.widgetAdded.connect((_, notebook) => this.follow(notebook));
    tracker.currentChanged.connect(() => this.refresh());
  }

  protected onAfterAttach(): void {
    this.refresh();
  }

  protected onAfterShow(): void {
    this.refresh();
  }

  protected onAfterHide(): void {
    this.refresh();
  }

  protected onAfterDetach(): void {
    this.refresh();
  }

  protected onActivateRequest(): void {
    this.onUpdateRequest(); // so that the filter is there to be focused
    const first = this.controls.hidden ? this.advice.querySelector("button") : this.filter;
    (first ?? this.node).focus();
  }

  protected onUpdateRequest(): void {
    if (!this.isVisible) {
      return;
    }
    const { model } = this;
    const rows = withoutAnswers([...(model?.rows.values() ?? [])], this.tracker.currentWidget);
    const shown = arranged(rows, this.filter.value, this.order.value);
    const isGrouped = this.order.value === BY_LAYER;
    const isWatched = (row: Row) => !!row.how;
    const isNot = (row: Row) => !row.how;
    put(this.notebookName, this.tracker.currentWidget?.title.label);
    this.controls.hidden = !rows.length;
    this.watched.show(model?.opened, rows.filter(isWatched), shown.filter(isWatched), isGrouped);
    this.unwatched.show(model?.opened, rows.filter(isNot), shown.filter(isNot), isGrouped);
    this.tapes.show(model?.tapes ?? []);
    this.drawAdvice();
    this.drawNotices([
      this.missingCell,
      rows.length && !shown.length ? "No variable matches the filter." : "",
      model?.status === "ready" && !model.isWhole ? "More may appear when the cell ends." : "",
      model?.isBehind
        ? "The kernel is busy, and this list is from before the panel was opened."
        : "",
      ...(model?.notices ?? []),
    ]);
  }

  private get model(): WatchModel | null {
    const notebook = this.tracker.currentWidget;
    return (notebook && this.models.get(notebook)) ?? null;
  }

  private follow(notebook: NotebookPanel): void {
    const model = new WatchModel(notebook.sessionContext);
    this.models.set(notebook, model);
    const onChange = () => notebook === this.tracker.currentWidget && this.refresh();
    model.changed.connect(onChange);
    notebook.title.changed.connect(onChange);
    notebook.disposed.connect(() => this.refresh());
    this.refresh();
  }

  private refresh(): void {
    this.missingCell = "";
    this.tracker.forEach((notebook) => {
      const isShown = this.isVisible && notebook === this.tracker.currentWidget;
      this.models.get(notebook)?.setShown(isShown);
    });
    this.update();
  }

  /** Escape leads back to the notebook, unless it has a filter to clear. */
  private onKey(event: KeyboardEvent): void {
    const isClearing = event.target === this.filter && this.filter.value;
    if (event.key === "Escape" && !isClearing && !event.defaultPrevented) {
      this.tracker.currentWidget?.activate();
    }
  }

  private async goTo(row: Row): Promise<void> {
    const notebook = this.tracker.currentWidget;
    if (notebook) {
      const focused = this.node.querySelector<HTMLElement>(":focus");
      this.commands.bringForward(notebook);
      const isFound = await goToCell(notebook, row.cell, row.id);
      focused?.focus({ preventScroll: true }); // so that the arrow keys go on along the list
      this.missingCell = isFound
        ? ""
        : `The cell that used \`${row.name}\` is not in this notebook.`;
      this.update();
    }
  }

  private drawAdvice(): void {
    const { text = "", action } =
      adviceFor(this.tracker.currentWidget, this.model, this.commands) ?? {};
    // A screen reader says it again at every redrawing, so redraw only when it changes.
    const key = [this.tracker.currentWidget?.id, text, action?.[0]].join();
    if (this.advice.dataset.key !== key) {
      this.advice.dataset.key = key;
      const look = { class: "jp-mod-styled jp-mod-accept" };
      put(this.advice, text && h("p", {}, ...prose(text)), action && button(...action, look));
    }
  }

  private drawNotices(notices: string[]): void {
    const text = notices.filter(Boolean).join(" ");
    if (this.notices.dataset.key !== text) {
      this.notices.dataset.key = text;
      put(this.notices, ...prose(text));
    }
  }
}
