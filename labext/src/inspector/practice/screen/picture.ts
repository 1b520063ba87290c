/** The graph with its forward values, and only those gradients that the student has found. */
import { div, onPress, prose, put } from "../../dom";
import { drawArrow, drawFrame } from "../../graph/arrows";
import { drawNode, fillNode } from "../../graph/node";
import { Viewport } from "../../graph/viewport";
import type { Box, LaidOut, Tensor, Value } from "../../types";
import { usersOf } from "../arrows";
import { isDone } from "../progress";
import type { Change, Session } from "../session";

/** Of the window's height, what the notebook, the header and the question need. */
const AROUND = 450;
const BLANK: Tensor = { shape: [], dtype: "", lines: ["?"] };
const STATES = {
  constant: "a constant",
  done: "done",
  ready: "its gradient can be worked out now",
  waiting: "its gradient must wait",
};

export class PracticeGraph {
  readonly element = div("tl-practice-graph");
  // It never grows past the window, where it would push the question out of view.
  private viewport = new Viewport(AROUND, 0);
  private putTabStop: (node: number) => void = () => {};
  private nodes: SVGGElement[] = [];
  private arrows: SVGGElement[] = [];

  constructor(private session: Session) {}

  draw(change: Change): void {
    const { picture } = this.session.exercise;
    if ("problem" in picture) {
      return put(this.element, div("tl-hint", ...prose(picture.problem)));
    }
    if (change === "exercise") {
      this.layOut(picture);
    }
    const { picked, feedback, ready } = this.session;
    if (change !== "feedback") {
      picture.nodes.forEach((_, i) => this.fill(picture, i, ready.includes(i)));
    }
    if (change !== "feedback" || feedback?.arrows) {
      this.follow(picture, picked ?? ready[0]);
    }
    this.arrows.forEach((arrow, i) => {
      const isLit = !!feedback?.arrows?.includes(i);
      ["tl-lit", "tl-backwards"].forEach((name) => arrow.classList.toggle(name, isLit));
    });
  }

  private layOut(picture: LaidOut): void {
    const { viewport } = this;
    this.arrows = picture.arrows.map(drawArrow);
    this.nodes = picture.nodes.map((node, i) => {
      const element = drawNode(node);
      onPress(element, () => this.session.pick(i));
      return element;
    });
    this.putTabStop = viewport.makeOneStop(this.nodes, picture.nodes, true);
    const frames = picture.frames.flatMap((frame) => drawFrame(frame, () => {}));
    put(
      this.element,
      div("tl-practice-frame", viewport.element),
      div("tl-practice-zoom", ...viewport.buttons),
    );
    viewport.show(
      picture.size,
      picture.nodes.at(-1)!.box,
      ...frames,
      ...this.arrows,
      ...this.nodes,
    );
  }

  private fill(picture: LaidOut, i: number, isReady: boolean): void {
    const { exercise, progress, picked } = this.session;
    const [element, node, data] = [this.nodes[i], picture.nodes[i], exercise.nodes[i]];
    const finished = data.gradient === undefined ? "constant" : "done";
    const state = isDone(progress, i) ? finished : isReady ? "ready" : "waiting";
    const gradient = state === finished ? data.gradient : BLANK;
    const value: Value = { ...data, role: "recorded", op: "", gradient };
    fillNode(element, node, value, node.title, exercise.gradientLabel);
    element.dataset.state = state;
    ["tl-focus", "tl-backwards"].forEach((name) => element.classList.toggle(name, i === picked));
    element.setAttribute("aria-description", STATES[state]);
  }

  /** Bring a node into view, with those that use it if there is space. */
  private follow(picture: LaidOut, node: number | undefined): void {
    if (node !== undefined) {
      const uses = usersOf(this.session.exercise, node);
      this.viewport.reveal(around([node, ...uses].map((i) => picture.nodes[i].box)));
      this.viewport.keepInView(picture.nodes[node].box);
      this.putTabStop(node);
    }
  }
}

function around(boxes: Box[]): Box {
  const [left, top] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
  const [right, bottom] = [0, 1].map((axis) =>
    Math.max(...boxes.map((box) => box[axis] + box[axis + 2])),
  );
  return [left, top, right - left, bottom - top];
}
