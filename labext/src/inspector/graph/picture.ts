/** The picture: nodes, arrows and frames, lit according to the stage or the selection. */
import { onPress } from "../dom";
import type { Model } from "../model";
import type { Arrow, LaidOut, Step, Summary, Value } from "../types";
import { drawArrow, drawFrame } from "./arrows";
import { isPassed, type Shown, shownAt, titleFor } from "./shown-values";
import { drawNode, fillNode, fillSummary } from "./node";
import { Viewport } from "./viewport";

export class Graph {
  readonly viewport = new Viewport();
  /** By node. */
  shown: Shown[] = [];
  /** The number of the picture, so that going back can put the focus on its box. */
  private drawn = 0;
  private nodes: SVGGElement[] = [];
  private arrows: SVGGElement[] = [];
  private filledWith: [Value | Summary, string][] = [];

  constructor(private model: Model) {
    model.follow(["scene", "trail"], () => this.draw());
    model.follow(["scene", "trail", "step", "round", "selected", "traced", "whatIf"], () =>
      this.highlight(),
    );
  }

  titleOf(picture: LaidOut, i: number): string {
    const { content, state } = this.model;
    const [node, { value }] = [picture.nodes[i], this.shown[i]];
    if (this.model.summaries) {
      return node.title;
    }
    const isMoving = value !== null && (state.step !== null || state.round !== null);
    return titleFor(content, node, value ?? node.value, isMoving);
  }

  /** Bring the node of the stage, or the selected one, into view. */
  follow(): void {
    const node = this.model.laidOut?.nodes[this.focus];
    this.viewport.keepInView(node?.box ?? null);
  }

  private get focus(): number {
    const { model } = this;
    return model.nodeOf(model.step ? model.step.value : model.state.selected);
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
    this.nodes = picture.nodes.map((node, i) => {
      const element = drawNode(node);
      const select = () =>
        model.set({
          selected: this.shown[i].value ?? node.value,
          traced: null,
          step: null,
          cited: null,
        });
      onPress(element, () => (node.opens === null ? select() : model.open(node.opens)));
      return element;
    });
    const frames = picture.frames.map((frame) => drawFrame(frame, (inner) => model.open(inner)));
    const [borders, titles] = [0, 1].map((part) => frames.map((frame) => frame[part]));
    const start = picture.nodes.find((node) => node.mark) ?? picture.nodes[0];
    const hadFocus = viewport.layer.matches(":focus-within");
    viewport.show(picture.size, start.box, ...borders, ...this.nodes, ...this.arrows, ...titles);
    const loops = picture.frames.filter((frame) => frame.opens !== null);
    const loopTitles = titles.flatMap((title) => [...title.querySelectorAll<SVGElement>("[role]")]);
    viewport.makeOneStop([...this.nodes, ...loopTitles], [...picture.nodes, ...loops]);
    if (hadFocus) {
      const opener = picture.nodes.findIndex((node) => node.opens === this.drawn);
      this.nodes[Math.max(0, opener)].focus({ preventScroll: true });
    }
    this.drawn = model.pictureNumber;
  }

  private highlight(): void {
    const { model, focus } = this;
    const { laidOut: picture, content, step, state } = model;
    if (!picture) {
      return;
    }
    const members = content.members[model.pictureNumber];
    const paths = step ? null : this.pathsFrom(picture, model.nodeOf(state.traced));
    this.shown = picture.nodes.map((node, i) => shownAt(content, node, members[i], state));
    if (model.summaries) {
      this.shown.forEach((one, i) => (one.hasGradient = isPassed(content, members[i], state.step)));
    } else if (!step && focus >= 0) {
      this.shown[focus].value = state.selected;
    }
    this.shown.forEach(({ value, hasGradient }, i) => {
      this.fill(picture, i);
      const { classList } = this.nodes[i];
      classList.toggle("tl-not-yet", value === null);
      classList.toggle("tl-no-gradient-yet", !hasGradient || value === null);
      classList.toggle("tl-focus", i === focus);
      classList.toggle("tl-backwards", !!step && step.kind !== "forward");
      classList.toggle("tl-aside", !!paths && !paths.nodes.has(i));
    });
    const lit = step ? this.arrowsOf(picture, step) : paths?.arrows;
    picture.arrows.forEach((arrow, i) => {
      const { classList } = this.arrows[i];
      classList.toggle("tl-lit", !!lit?.has(arrow));
      classList.toggle("tl-backwards", step?.kind !== "forward");
      const isDim = this.shown[arrow.ends[1]].value === null;
      classList.toggle("tl-aside", isDim || (!!paths && !lit?.has(arrow)));
    });
    this.follow();
  }

  private fill(picture: LaidOut, i: number): void {
    const { content, summaries } = this.model;
    const node = picture.nodes[i];
    const value = summaries?.[i] ?? content.values[this.shown[i].value ?? node.value];
    const title = this.titleOf(picture, i);
    if (this.filledWith[i]?.[0] !== value || this.filledWith[i][1] !== title) {
      this.filledWith[i] = [value, title];
      if (Array.isArray(value)) {
        fillSummary(this.nodes[i], node, value);
      } else {
        fillNode(this.nodes[i], node, value, title, content.gradientLabel);
      }
    }
  }

  private arrowsOf(picture: LaidOut, step: Step): Set<Arrow> {
    const found = (step.edges ?? []).flatMap(([parent, child, slot]) => {
      const [tail, head] = [this.model.nodeOf(parent), this.model.nodeOf(child)];
      const [from, to] = [parent, child].map(
        (value) => this.model.content.values[value].round?.[0],
      );
      if (tail === head && picture.nodes[tail]?.holds && from === to) {
        return []; // it runs inside the box, whose own loop leads to the next iteration
      }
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
