/** A running cell's alerts and curves: see pyext/tapelab/jupyter/progress/reporter.py. */
import { Widget } from "@lumino/widgets";
import { div, h, prose, put } from "../inspector/dom";
import { tooltip } from "../inspector/tooltip";
import { curves, type Marking } from "../inspector/training/curves";
import type { Loop } from "../inspector/training/types";

export interface Progress {
  state: "running" | "examining";
  loops: (Loop & { marks: Marking["findings"] })[];
  alerts: { text: string; isProblem: boolean }[];
}

const STATES = {
  running: "Training so far. The findings come when the cell ends, or when you interrupt it.",
  examining: "The code has ended, and tapelab is examining the run.",
};

export class ProgressView extends Widget {
  private state = h("div", { class: "tl-hint", role: "status" });
  private alerts = h("div", { role: "status" });
  private loops = div("tl-loops");

  constructor() {
    super();
    this.addClass("tl-progress");
    const box = h("section", { class: "tl-inspector", "aria-label": "Training so far" });
    put(box, this.state, this.alerts, this.loops, tooltip(box));
    put(this.node, box);
  }

  draw({ state, loops, alerts }: Progress): void {
    putIfNew(this.state, STATES[state]);
    putIfNew(this.alerts, ...alerts.map(alertLine));
    const drawn = loops.map((loop) => div("tl-loop", curves(loop, { findings: loop.marks })));
    put(this.loops, ...drawn);
  }
}

function alertLine({ text, isProblem }: Progress["alerts"][number]): HTMLElement {
  const looks = { class: "tl-finding", "data-severity": isProblem ? "problem" : "note" };
  return h("div", looks, div("", ...prose(text)));
}

/** A screen reader would say it again at every redrawing. */
function putIfNew(element: HTMLElement, ...children: (HTMLElement | string)[]): void {
  if (div("", ...children).textContent !== element.textContent) {
    put(element, ...children);
  }
}
