/** The picture: nodes, arrows and frames, lit according to the step or the selection. */
import { drawArrow, drawFrame } from "./arrows";
import { onPress } from "./dom";
import type { Model } from "./model";
import { drawNode, fillNode } from "./node";
import type { Arrow, LaidOut, Step, Value } from "./types";
import { Viewport } from "./viewport";

export class Graph {
  readonly viewport = new Viewport();
  private nodes: SVGGElement[] = [];
  private arrows: SVGGElement[] = [];
  private filledWith: Value[] = [];

  constructor(private model: Model) {
    model.follow(["scene", "trail"], () => this.draw());
    model.follow(["scene", "trail", "step", "selected", "traced", "imagined", "tab"], () =>
      this.light(),
    );
  }

  private draw(): void {
    const { model, viewport } = this;
    const picture = model.laidOut;
    viewport.element.hidden = !picture;
    this.filledWith = [];
    if (!picture) {
      return;
    }
    this.arrows = picture.arrows.map(drawArrow);
    this.nodes = picture.nodes.map((node) => {
      const element = drawNode(node);
      onPress(element, () => {
        if (node.opens === null) {
          model.set({ selected: node.value, traced: null, step: null, cited: null });
        } else {
          model.open(node.opens);
          viewport.element.closest<HTMLElement>(".tl-panel")?.focus({ preventScroll: true });
        }
      });
      element.addEventListener("keyup", () => viewport.reveal(node.box));
      return element;
    });
    const frames = picture.frames.map((frame) => drawFrame(frame, (inner) => model.open(inner)));
    const [borders, titles] = [0, 1].map((part) => frames.map((frame) => frame[part]));
    viewport.show(picture.size, ...borders, ...this.arrows, ...titles, ...this.nodes);
  }

  private light(): void {
    const { model } = this;
    const { laidOut: picture, content, step, state } = model;
    if (!picture) {
      return;
    }
    const past = step ? content.steps.slice(0, state.step! + 1) : [];
    const focus = model.nodeOf(step ? step.value : state.selected);
    const paths = step ? null : this.pathsFrom(picture, model.nodeOf(state.traced));
    picture.nodes.forEach((node, i) => {
      const own = past.filter(({ value }) =>
        content.members[model.pictureNumber][i].includes(value),
      );
      this.fill(picture, i, own.at(-1)?.value ?? node.value);
      const { classList } = this.nodes[i];
      classList.toggle("tl-not-yet", !!step && step.kind === "forward" && !own.length);
      classList.toggle("tl-no-gradient-yet", !!step && own.every(({ kind }) => kind === "forward"));
      classList.toggle("tl-focus", i === focus);
      classList.toggle("tl-backwards", !!step && step.kind !== "forward");
      classList.toggle("tl-aside", !!paths && !paths.nodes.has(i));
    });
    const lit = step ? this.arrowsOf(picture, step) : paths?.arrows;
    picture.arrows.forEach((arrow, i) => {
      const { classList } = this.arrows[i];
      classList.toggle("tl-lit", !!lit?.has(arrow));
      classList.toggle("tl-backwards", step?.kind !== "forward");
      const isDim = this.nodes[arrow.ends[1]].classList.contains("tl-not-yet");
      classList.toggle("tl-aside", isDim || (!!paths && !lit?.has(arrow)));
    });
    if (focus >= 0) {
      this.viewport.reveal(picture.nodes[focus].box);
    }
  }

  private fill(picture: LaidOut, i: number, number: number): void {
    const { content } = this.model;
    const node = picture.nodes[i];
    // A box has room for its result only; a folded loop can show any of its rounds.
    const value = content.values[node.holds ? node.value : number];
    if (this.filledWith[i] !== value) {
      this.filledWith[i] = value;
      fillNode(this.nodes[i], node, value, content.gradientLabel);
    }
  }

  private arrowsOf(picture: LaidOut, step: Step): Set<Arrow> {
    const found = (step.edges ?? []).flatMap(([parent, child, slot]) => {
      const [tail, head] = [this.model.nodeOf(parent), this.model.nodeOf(child)];
      const between = picture.arrows.filter(({ ends }) => ends[0] === tail && ends[1] === head);
      return between.length > 1 ? between.filter((arrow) => arrow.slot === slot) : between;
    });
    return new Set(found);
  }

  /** What lies on the ways from a source to the target. */
  private pathsFrom(picture: LaidOut, source: number) {
    if (source < 0) {
      return null;
    }
    const reach = (start: number[], from: 0 | 1) => {
      const reached = new Set(start);
      for (const node of reached) {
        picture.arrows.forEach(({ ends }) => ends[from] === node && reached.add(ends[1 - from]));
      }
      return reached;
    };
    const after = reach([source], 0);
    const before = reach(
      this.model.content.targets.map((target) => this.model.nodeOf(target)),
      1,
    );
    const nodes = new Set([...after].filter((node) => node === source || before.has(node)));
    const arrows = new Set(
      picture.arrows.filter(({ ends }) => ends.every((end) => nodes.has(end))),
    );
    return { nodes, arrows };
  }
}
