/** The key to the picture. */
import { h } from "../dom";
import type { Model } from "../model";
import type { GraphNode, Summary } from "../types";

const ROLES = {
  source: "watched",
  recorded: "recorded",
  constant: "not watched",
  unrecorded: "not recorded",
  outside: "from outside this box",
};
const NORMS = {
  "‖weight grad‖": "at all of a layer's weights",
  "‖output grad‖": "at the output",
  "‖grad‖": "at that value",
};

/** Only what the picture has. */
export function legend(model: Model) {
  const { nodes = [], arrows = [] } = model.laidOut ?? {};
  const roles = Object.entries(ROLES).filter(([role]) => nodes.some((node) => node.role === role));
  return [
    ...roles.map(([role, words]) => key(role, words)),
    arrows.some((arrow) => arrow.style === "cut") && key("cut", "the gradient cannot cross", "×"),
    nodes.some((node) => node.mark) && key("cut", "see the finding", "!"),
    nodes.some((node) => node.opens !== null) && key("box", "click to open", "+"),
    nodes.some((node) => node.holds && node.opens === null) &&
      key("box", "to keep the output small, boxes without + do not open"),
    ...(model.summaries ? keysToLayers(model, model.summaries) : keysToValues(model, nodes)),
  ];
}

function keysToValues(model: Model, nodes: GraphNode[]) {
  const { gradientLabel, target, values } = model.content;
  const shown = nodes.map((node) => values[node.value]);
  const hasRanges = shown.some(({ tensor }) => tensor.lines.length > 1);
  return [
    nodes.some((node) => node.repeats > 1) &&
      key("box", "shows the last, unless you pick an iteration", "×N"),
    shown.some(({ gradient }) => gradient !== undefined) &&
      key("gradient", `gradient of ${target}`, gradientLabel),
    hasRanges && key("box", "smallest and largest element", "a … b"),
  ];
}

function keysToLayers(model: Model, summaries: Summary[]) {
  const labels = new Set(summaries.map(([, , sizeOf]) => sizeOf));
  const norm = `norm of the gradient of ${model.content.target}`;
  return [
    summaries.some(([kind]) => /×\d+$/.test(kind)) && key("box", "called N times", "×N"),
    ...Object.entries(NORMS)
      .filter(([label]) => labels.has(label))
      .map(([label, where]) => key("gradient", `${norm} ${where}`, label)),
  ];
}

function key(kind: string, words: string, symbol = ""): HTMLElement {
  return h("span", {}, h("span", { class: "tl-key", "data-role": kind }, symbol), words);
}
