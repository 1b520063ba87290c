/** Apply and Undo where the notebook's cells can be edited, and Copy elsewhere. */
import { copy } from "../clipboard";
import { button, h, put } from "../dom";
import type { Model } from "../model";
import type { Candidate, Change } from "../types";
import { Refusal } from "./changes";

const LIST = new Intl.ListFormat("en-GB");

export class Applying {
  /** Says what was done, and what to do next. */
  readonly status = h("div", { class: "tl-applied", role: "status" });
  private undo: (() => void) | null = null;
  private cells;

  constructor(
    private model: Model,
    private candidate: Candidate,
  ) {
    this.cells = model.view.cells ?? {};
  }

  private get editor() {
    const isAllCells = this.candidate.changes.every(({ file }) => Object.hasOwn(this.cells, file));
    return isAllCells ? this.model.host.editor : undefined;
  }

  applyButton(): HTMLElement | false {
    const { editor } = this;
    if (!editor) {
      return false;
    }
    const element = button("Apply", () => {
      try {
        if (this.undo) {
          const { undo } = this;
          this.undo = null;
          undo();
          this.say("Undone.");
        } else {
          this.undo = editor.apply(this.candidate.changes, this.cells);
          this.say(`Applied. ${this.whatToRun("Now run")}`);
        }
      } catch (error) {
        if (!(error instanceof Refusal)) {
          throw error;
        }
        this.say(`Nothing was changed: ${error.message}`, true);
      }
      put(element, this.undo ? "Undo" : "Apply");
    });
    return element;
  }

  copyButton({ after, before, file, line }: Change): HTMLElement | false {
    if (this.editor || !after.length) {
      return false;
    }
    const last = line + before.length - 1;
    const place = `${last > line ? `lines ${line} to ${last}` : `line ${line}`} of ${file}`;
    const element = button("Copy", async () => {
      if (await copy(after.join("\n"), element)) {
        this.say(`Copied. Paste it in place of ${place}. ${this.whatToRun("Then run")}`);
      } else {
        this.say("The browser refused to copy. Select the new lines, and copy them.", true);
      }
    });
    return element;
  }

  private whatToRun(opening: string): string {
    const { runAgain = [], changes } = this.candidate;
    if (!runAgain.length) {
      return `${opening} your code again from where the model is built.`;
    }
    if (changes.some(({ file }) => !Object.hasOwn(this.cells, file))) {
      return "Then restart the kernel, so that it reads the file anew, and run the cells again.";
    }
    const names = runAgain.map((cell) => this.editor?.nameOf(cell, this.cells) ?? cell);
    return `${opening} ${LIST.format(names)} again${names.length > 1 ? ", in that order" : ""}.`;
  }

  private say(words: string, isRefusal = false): void {
    this.status.classList.toggle("tl-refused", isRefusal);
    put(this.status, words);
  }
}
