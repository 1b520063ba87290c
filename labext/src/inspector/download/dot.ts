/** The picture as it is on screen, as DOT: the same numbers, in the theme's colours. */
import type { Graph } from "../graph/picture";
import type { Model } from "../model";
import type { LaidOut } from "../types";
import { caption } from "./drawing";

type Attributes = Record<string, string | number>;

export function toDot(model: Model, graph: Graph, picture: LaidOut): string {
  const { layer } = graph.viewport;
  const root = getComputedStyle(layer.closest(".tl-inspector")!);
  const ink = { fontname: "DejaVu Sans Mono,Menlo,Consolas,monospace", fontcolor: hex(root.color) };
  const drawn = (selector: string) => [...layer.querySelectorAll(selector)];
  const nodes = drawn(".tl-node").map((element, i) => {
    const card = getComputedStyle(element.querySelector(".tl-card:not(.tl-behind)")!);
    const label = words(model, graph, picture, i).join("\n");
    const style = `filled,rounded${picture.nodes[i].role === "unrecorded" ? ",dashed" : ""}`;
    return `n${i} ${list({ label, style, color: hex(card.stroke), fillcolor: hex(card.fill) })}`;
  });
  const arrows = drawn(".tl-shaft").map((shaft, i) => {
    const { ends, label, style } = picture.arrows[i];
    const line = { recorded: "solid", unrecorded: "dashed", cut: "dotted" }[style] ?? "solid";
    const color = hex(getComputedStyle(shaft).stroke);
    const arrowhead = style === "cut" ? "tee" : "normal";
    return `n${+ends[0]} -> n${+ends[1]} ${list({ label, style: line, color, arrowhead })}`;
  });
  const frames = picture.frames.map(({ title, box: [x, y, width, height] }, k) => {
    const inside = picture.nodes.flatMap(({ box }, i) =>
      box[0] > x && box[0] < x + width && box[1] > y && box[1] < y + height ? [`n${i}`] : [],
    );
    const look = list({ label: title, style: "rounded", color: ink.fontcolor });
    return `subgraph cluster${k} { graph ${look} ${inside.join(" ")} }`;
  });
  const whole = {
    rankdir: /rankdir=TB/.test(picture.dot) ? "TB" : "LR",
    bgcolor: hex(root.backgroundColor),
    label: [model.scene.title, ...caption(model)].join("\n"),
  };
  const defaults = [`graph ${list({ ...whole, ...ink })}`, `edge ${list(ink)}`];
  const lines = [...defaults, `node ${list({ shape: "box", ...ink })}`, ...nodes, ...frames];
  return `digraph {\n${[...lines, ...arrows].map((line) => `\t${line}\n`).join("")}}\n`;
}

function words(model: Model, graph: Graph, picture: LaidOut, i: number): string[] {
  const { value, hasGradient } = graph.shown[i];
  if (model.summaries) {
    const [kind, output, sizeOf, size] = model.summaries[i];
    const lines = [kind, value !== null && output, hasGradient && size && `${sizeOf} ${size}`];
    return [picture.nodes[i].title, ...lines.filter((line): line is string => !!line)];
  }
  const { tensor, gradient } = model.content.values[value!] ?? {};
  const numbers = gradient?.lines.at(-1) ?? "None";
  return [
    graph.titleOf(picture, i),
    ...(tensor ? [tensor.lines.join(" ")] : []),
    ...(hasGradient && gradient !== undefined ? [`${model.content.gradientLabel} ${numbers}`] : []),
  ];
}

function list(attributes: Attributes): string {
  const quoted = (value: string | number) =>
    String(value).replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;").replaceAll("\n", "\\n");
  const pairs = Object.entries(attributes).map(([name, value]) => `${name}="${quoted(value)}"`);
  return `[${pairs.join(" ")}]`;
}

/** Graphviz knows few of CSS's ways to write a colour, and a canvas knows them all. */
function hex(colour: string): string {
  const context = new OffscreenCanvas(1, 1).getContext("2d")!;
  context.fillStyle = colour;
  context.fillRect(0, 0, 1, 1);
  const channels = [...context.getImageData(0, 0, 1, 1).data];
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}
