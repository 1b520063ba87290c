/**
 * Shows a long %%tape cell's progress between its code and its outputs. It is no output itself,
 * so it is never saved, and what the cell prints stays in one piece.
 */
import type { NotebookPanel } from "@jupyterlab/notebook";
import type { KernelMessage } from "@jupyterlab/services";
import type { PanelLayout } from "@lumino/widgets";
import { type Progress, ProgressView } from "./view";

const TARGET = "tapelab.progress";
const VERSION = 1;

type Message = { version: number; cell: string } & (Progress | { state: "ended" });

export function followProgress(notebook: NotebookPanel): void {
  let shown: { view: ProgressView; request?: string } | undefined;
  const clear = () => {
    shown?.view.dispose();
    shown = undefined;
  };
  const take = (progress: Message, request?: string) => {
    if (progress.state === "ended" || request !== shown?.request || shown?.view.isDisposed) {
      clear();
    }
    if (progress.state !== "ended") {
      const view = shown?.view ?? viewIn(notebook, progress.cell);
      view?.draw(progress);
      shown = view && { view, request };
    }
  };
  const session = notebook.sessionContext;
  session.iopubMessage.connect((_, { content, parent_header: parent }) => {
    const request = (parent as Partial<KernelMessage.IHeader>).msg_id;
    const { data, execution_state: state } = content as {
      data?: Record<string, Message>;
      execution_state?: string;
    };
    if (data?.[TARGET]?.version === VERSION) {
      take(data[TARGET], request);
    } else if (state === "idle" && request === shown?.request) {
      clear();
    }
  });
  // A kernel that dies cannot say that the cell has ended.
  session.statusChanged.connect((_, status) => ["busy", "idle"].includes(status) || clear());
  session.connectionStatusChanged.connect(clear);
  session.kernelChanged.connect(clear);
}

/** None if the cell is another notebook's, or has yet to be drawn. */
function viewIn({ content }: NotebookPanel, id: string): ProgressView | undefined {
  const layout = content.widgets.find(({ model }) => model.id === id)?.layout as PanelLayout;
  const at = layout?.widgets.findIndex((part) => part.hasClass("jp-Cell-inputWrapper")) ?? -1;
  if (at < 0) {
    return undefined;
  }
  const view = new ProgressView();
  layout.insertWidget(at + 1, view);
  return view;
}
