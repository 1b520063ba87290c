/** What the sidebar and the commands do to a notebook's cells. */
import type { Cell } from "@jupyterlab/cells";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { HIGHLIGHT_EVENT } from "../inspector/inspector";
import { loadCellFor } from "./load-cell";
import type { Row } from "./types";

const LOADS = /^\s*%(re)?load_ext\s+tapelab\b/m;
const IS_WRAPPED = /^[ \t]*%%tape\b/m;

/** False if the notebook has no such cell. */
export async function goToCell(panel: NotebookPanel, id: string | null, source: number) {
  const cell = panel.content.widgets.find((one) => one.model.id === id);
  if (!cell) {
    return false;
  }
  await reveal(panel, cell);
  for (const inspector of cell.node.querySelectorAll(".tl-inspector")) {
    inspector.dispatchEvent(new CustomEvent(HIGHLIGHT_EVENT, { detail: { id: source } }));
    // A long cell would leave the graph below the fold.
    inspector.querySelector("[role=tabpanel]:not([hidden])")?.scrollIntoView({ block: "nearest" });
  }
  return true;
}

/** The kernel hides the gradients of a `--practice` cell, but is not told of the Practice button. */
export function withoutAnswers(rows: Row[], notebook: NotebookPanel | null): Row[] {
  const cells = notebook?.content.widgets.filter(({ node }) => node.querySelector(".tl-practice"));
  const isPractised = (row: Row) => cells?.some(({ model }) => model.id === row.cell);
  const hidden = { gradient: undefined, badge: undefined, finding: undefined, history: undefined };
  return rows.map((row) => (isPractised(row) ? { ...row, ...hidden, inPractice: true } : row));
}

export function loadCellOf(panel: NotebookPanel): Cell | undefined {
  return panel.content.widgets.find(
    ({ model }) => model.type === "code" && LOADS.test(model.sharedModel.getSource()),
  );
}

/** Run the cell that loads tapelab, putting one at the top if there is none. */
export async function runLoadCell(panel: NotebookPanel): Promise<void> {
  const hasTf = await kernelHasTf(panel);
  if (!loadCellOf(panel)) {
    const code = panel.content.widgets.filter(({ model }) => model.type === "code");
    const sources = code.map(({ model }) => model.sharedModel.getSource());
    const source = loadCellFor(sources, hasTf);
    const metadata = { trusted: true };
    panel.model?.sharedModel.insertCell(0, { cell_type: "code", source, metadata });
  }
  const cell = loadCellOf(panel);
  if (cell) {
    await reveal(panel, cell);
    await NotebookActions.runCells(panel.content, [cell], panel.sessionContext);
  }
}

export function canWrap(cell: Cell | null): cell is Cell {
  const isEditable = cell?.model.type === "code" && !cell.readOnly;
  return isEditable && !IS_WRAPPED.test(cell.model.sharedModel.getSource());
}

export function wrap(cell: Cell): void {
  cell.model.sharedModel.updateSource(0, 0, "%%tape\n");
}

/** A kernel that does not say is taken to have one, which must not be replaced. */
async function kernelHasTf({ sessionContext }: NotebookPanel): Promise<boolean> {
  const reply = await sessionContext.session?.kernel
    ?.requestInspect({ code: "tf", cursor_pos: 2, detail_level: 0 })
    .catch(() => undefined);
  return reply?.content.status !== "ok" || reply.content.found;
}

async function reveal({ content: notebook }: NotebookPanel, cell: Cell): Promise<void> {
  notebook.mode = "command";
  notebook.deselectAll();
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  await notebook.scrollToCell(cell, "start");
  await cell.ready;
}
