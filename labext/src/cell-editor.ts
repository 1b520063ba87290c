/** Editing the cells of a notebook in JupyterLab, to apply a fix or to set an option. */
import type { ICodeCellModel } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { Refusal, sharedEnds, type Splice, splices } from "./inspector/fixes/changes";
import type { Editor, View } from "./inspector/types";

type Ids = NonNullable<View["cells"]>;
type Edit = [cell: ICodeCellModel, splices: Splice[]];

export function cellEditor(panel: NotebookPanel, output: Node): Editor {
  return {
    apply(changes, ids) {
      const byCell = new Map<ICodeCellModel, typeof changes>();
      for (const change of changes) {
        const cell = editable(panel, change.file, ids);
        byCell.set(cell, [...(byCell.get(cell) ?? []), change]);
      }
      const edits = [...byCell].map(([cell, own]): Edit => [
        cell,
        splices(textOf(cell), own, own[0].file),
      ]);
      return edit(edits);
    },
    nameOf(name, ids) {
      const count = find(panel, name, ids)?.executionCount;
      return count ? `cell [${count}]` : name;
    },
    magicLine() {
      const own = panel.content.widgets.find(({ node }) => node.contains(output));
      const cell = own?.model as ICodeCellModel | undefined;
      const found = cell && /^[ \t]*%%tape\b.*/m.exec(textOf(cell));
      if (!found) {
        return undefined;
      }
      const [start, end] = [found.index, found.index + found[0].length];
      const replace = (text: string) =>
        asOneStep([[writable(panel, cell, "The cell"), [{ start, end, text }]]]);
      return { text: found[0], replace };
    },
  };
}

const textOf = (cell: ICodeCellModel) => cell.sharedModel.getSource();

/** The kernel knows no id for a cell that ran before tapelab was loaded. */
function find({ content }: NotebookPanel, name: string, ids: Ids): ICodeCellModel | undefined {
  const code = content.widgets.map(({ model }) => model).filter(({ type }) => type === "code");
  return (code as ICodeCellModel[]).find((cell) =>
    ids[name] ? cell.id === ids[name] : `cell [${cell.executionCount}]` === name,
  );
}

function editable(panel: NotebookPanel, name: string, ids: Ids): ICodeCellModel {
  const cell = find(panel, name, ids);
  if (!cell) {
    throw new Refusal(`${name} is no longer in this notebook.`);
  }
  return writable(panel, cell, name);
}

function writable(panel: NotebookPanel, cell: ICodeCellModel, name: string): ICodeCellModel {
  if (cell.getMetadata("editable") === false || panel.model?.readOnly) {
    throw new Refusal(`${name} is read-only.`);
  }
  return cell;
}

/** Returns how to take it back. */
function edit(edits: Edit[]): () => void {
  const before = edits.map(([cell]) => textOf(cell));
  asOneStep(edits);
  const after = edits.map(([cell]) => textOf(cell));
  return () => {
    const now = edits.map(([cell]) => (cell.isDisposed ? null : textOf(cell)));
    if (now.some((text, i) => text !== after[i] && text !== before[i])) {
      throw new Refusal("a cell was edited after the fix. Use the editor's own undo in it.");
    }
    asOneStep(edits.map(([cell], i) => [cell, [difference(textOf(cell), before[i])]]));
  };
}

function difference(from: string, to: string): Splice {
  const [old, wanted] = [from.split(/(?<=\n)/), to.split(/(?<=\n)/)];
  const [head, tail] = sharedEnds(old, wanted);
  const [start, end] = [head, old.length - tail].map((n) => old.slice(0, n).join("").length);
  return { start, end, text: wanted.slice(head, wanted.length - tail).join("") };
}

/** The editor would otherwise undo it together with what was typed just before or after. */
function asOneStep(edits: Edit[]): void {
  const endStep = () =>
    edits.forEach(([{ sharedModel }]) => (sharedModel as Undoable).undoManager?.stopCapturing());
  endStep();
  for (const [{ sharedModel }, own] of edits) {
    sharedModel.transact(() =>
      own.forEach(({ start, end, text }) => sharedModel.updateSource(start, end, text)),
    );
  }
  endStep();
}

interface Undoable {
  undoManager?: { stopCapturing(): void } | null;
}
