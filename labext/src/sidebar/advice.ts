/** What to do when there is nothing to list. */
import type { NotebookPanel } from "@jupyterlab/notebook";
import { loadCellOf, runLoadCell } from "./cells";
import type { WatchModel } from "./model";

export interface Advice {
  text: string;
  action?: [label: string, run: () => unknown];
}

export interface Commands {
  openCourse(): unknown;
  chooseKernel(): unknown;
  bringForward(notebook: NotebookPanel): void;
}

export function adviceFor(
  notebook: NotebookPanel | null,
  model: WatchModel | null,
  commands: Commands,
): Advice | null {
  if (!notebook || !model) {
    const text = "Open a notebook to see what its gradient tapes are watching.";
    return { text, action: ["Open the course", commands.openCourse] };
  }
  const choose: Advice["action"] = ["Choose a kernel", commands.chooseKernel];
  switch (model.status) {
    case "no kernel":
      return {
        text: "This notebook has no kernel yet. tapelab needs a Python kernel.",
        action: choose,
      };
    case "other language":
      return { text: "tapelab needs a Python kernel, and this is another kind.", action: choose };
    case "waiting":
      return { text: "Waiting for the kernel…" };
    case "other version":
      return { text: "The kernel and Jupyter have different versions of tapelab. Upgrade both." };
    case "not loaded": {
      const label = loadCellOf(notebook) ? "Run the load cell" : "Insert the load cell";
      const text = "tapelab is not loaded in this kernel. Run `%load_ext tapelab`.";
      return { text, action: [label, () => runLoadCell(notebook)] };
    }
    case "ready": {
      const text =
        "Nothing is watched yet. Train a model, or use a `tf.Variable` in a `%%tape` cell or inside `tf.GradientTape()`.";
      return model.rows.size || !model.isWhole || model.isBehind ? null : { text };
    }
  }
}
