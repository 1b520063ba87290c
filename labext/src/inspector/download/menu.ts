/** The Download menu. Every form shows what is on screen: the call, stage, what-if and theme. */
import { strToU8, zipSync } from "fflate";
import type { Graph } from "../graph/picture";
import type { Model } from "../model";
import type { View } from "../types";
import { toDot } from "./dot";
import { caption, png, standalone } from "./drawing";
import { fileMenu, type Makers, offlinePage } from "./files";

const FRAMES = "Backward pass, as SVG frames";

export function downloadMenu(model: Model, graph: Graph): HTMLElement {
  const { page } = model.host;
  const { layer } = graph.viewport;
  const file = (content: BlobPart, extension: string, type: string, stem = stemOf(model)) =>
    new File([content], `${stem}.${extension}`, { type });
  const dot = () => (model.laidOut ? toDot(model, graph, model.laidOut) : model.picture.dot);
  const makers: Makers = {
    SVG: () => file(standalone(model, layer), "svg", "image/svg+xml"),
    PNG: async () => file(await png(standalone(model, layer)), "png", "image/png"),
    [FRAMES]: () => file(frames(model, layer), "zip", "application/zip", "backward-pass"),
    DOT: () => file(dot(), "dot", "text/vnd.graphviz"),
  };
  if (page) {
    makers.HTML = () => file(offlinePage(page, asShown(model), layer), "html", "text/html", "tape");
  }
  const { menu, options } = fileMenu(makers);
  model.follow(["scene", "trail", "whatIf"], () => {
    options.slice(0, 3).forEach((option) => (option.disabled = !model.laidOut));
    options[2].disabled ||= !backwardSteps(model).length;
  });
  return menu;
}

function stemOf({ state: { step, round } }: Model): string {
  return step !== null
    ? `tape-stage-${step + 1}`
    : round !== null
      ? `tape-iteration-${round}`
      : "tape";
}

/** With an iteration picked, only its own. */
function backwardSteps({ content, state }: Model): number[] {
  return content.steps.flatMap(({ kind, value }, i) => {
    const isInRound = state.round === null || content.values[value].round?.[0] === state.round;
    return kind !== "forward" && isInRound ? [i] : [];
  });
}

/** The picture is taken through each stage and back, all before the screen is next drawn. */
function frames(model: Model, layer: SVGGElement): Uint8Array<ArrayBuffer> {
  const [steps, before] = [backwardSteps(model), model.state.step];
  const atEach = <T>(take: () => T) =>
    steps.map((step) => {
      model.set({ step });
      return take();
    });
  const space = Math.max(...atEach(() => caption(model).length));
  const drawings = atEach(() => strToU8(standalone(model, layer, space)));
  model.set({ step: before });
  const digits = Math.max(2, String(steps.length).length);
  const name = (i: number) => `backward-${String(i + 1).padStart(digits, "0")}.svg`;
  return new Uint8Array(zipSync(Object.fromEntries(drawings.map((one, i) => [name(i), one]))));
}

function asShown({ view, state }: Model): View {
  const { tab, scene, trail, step, round, whatIf, banner } = state;
  const practice = view.practice && { ...view.practice, opens: false };
  const opening = { trail, step, round, whatIf, banner };
  return { ...view, tab, selected: scene, opening, practice };
}
