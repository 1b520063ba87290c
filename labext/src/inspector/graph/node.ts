/** One node of the graph. Its measures match those that render/pictures/cards.py reserves. */
import { put, svg } from "../dom";
import { tensorCells } from "../heat";
import type { GraphNode, Summary, Value } from "../types";

const [CHARACTER, PADDING, TITLE, LINE, MAP, MAP_WIDTH] = [7.3, 10, 25, 21, 24, 52];
const SUMMARY_LINE = 15;

export function drawNode(node: GraphNode): SVGGElement {
  const [x, y, width, height] = node.box.map(Number);
  const rx = node.role === "constant" || node.role === "outside" ? 0 : 8;
  const isStack = node.holds > 0 || node.repeats > 1;
  const badge = node.mark ? "!" : node.opens !== null ? "+" : "";
  return svg(
    "g",
    {
      class: "tl-node",
      transform: `translate(${x} ${y})`,
      tabindex: 0,
      role: "button",
      "data-role": node.role,
      "data-title": node.title,
      "data-marked": node.mark || undefined,
    },
    isStack && svg("rect", { class: "tl-card tl-behind", x: 4, y: 4, width, height, rx }),
    svg("rect", { class: "tl-card", width, height, rx }),
    svg("text", { class: "tl-node-title", x: PADDING, y: 18 }),
    badge &&
      svg(
        "g",
        { class: "tl-badge", "aria-hidden": true, transform: `translate(${width - 13} 13)` },
        svg("circle", { r: 7 }),
        svg("text", { y: 4 }, badge),
      ),
    svg("g", { class: "tl-node-rows" }),
  );
}

/** Show a value on a node: the last that it stands for, or the one that a stage is at. */
export function fillNode(
  element: SVGGElement,
  node: GraphNode,
  value: Value,
  title: string,
  label: string,
): void {
  const { tensor } = value;
  const isMap = tensor.lines.length > 1;
  const [, , width, height] = node.box.map(Number);
  // It was sized for its own value, which may be of the other kind.
  const pitch = height >= TITLE + 2 * MAP || (isMap && height < TITLE + 2 * LINE) ? MAP : LINE;
  const hasSpace = height >= TITLE + 2 * LINE;
  const rows = [row("tl-value", "", tensor, TITLE, width)];
  // A dash, where there is space for a gradient and the backward pass never came by.
  if (hasSpace) {
    rows.push(row("tl-gradient", label, value.gradient, TITLE + pitch, width));
  }
  element.querySelector(".tl-node-rows")?.replaceChildren(...rows);
  const heading = element.querySelector(".tl-node-title")!;
  const space =
    Math.floor((width - 2 * PADDING) / CHARACTER) - (element.querySelector(".tl-badge") ? 2 : 0);
  const shape = isMap ? ` ${tensor.lines[0]}` : "";
  const [words, beside] = title === node.title ? [title, shape] : fitted(value, shape, space);
  put(heading, words, svg("tspan", { class: "tl-shape" }, beside));
  describe(element, node, words === title ? "" : title);
}

/** Write on a node of a picture of layers. */
export function fillSummary(element: SVGGElement, node: GraphNode, summary: Summary): void {
  const [kind, output, sizeOf, size] = summary;
  const lines = [
    ["tl-kind", kind],
    ["tl-value", output],
    [`tl-gradient${size.includes("None") ? " tl-none" : ""}`, size && `${sizeOf} ${size}`],
  ].filter(([, words]) => words);
  const rows = lines.map(([className, words], i) =>
    svg(
      "g",
      { class: className },
      squeezed(words, PADDING, 18 + (i + 1) * SUMMARY_LINE, Number(node.box[2])),
    ),
  );
  element.querySelector(".tl-node-rows")?.replaceChildren(...rows);
  put(element.querySelector(".tl-node-title")!, node.title);
  describe(element, node, size && `The gradient's norm is ${size}`);
}

/** Its name is the text on it, which is also what someone would say to press it. */
function describe(element: SVGGElement, node: GraphNode, words: string): void {
  const remarks = [node.mark && "Has a finding", node.opens !== null && "Opens"];
  element.setAttribute("aria-description", [words, ...remarks].filter(Boolean).join(". "));
}

/** Of another value's title, its label matters most, and then its shape. */
function fitted({ symbol, equation }: Value, shape: string, space: number): [string, string] {
  const beside = symbol.length + shape.length <= space ? shape : "";
  const left = space - beside.length;
  if (equation.length <= left) {
    return [equation, beside];
  }
  const isLabelAlone = symbol.length <= left && left < symbol.length + 8;
  return [isLabelAlone ? symbol : `${equation.slice(0, left - 1)}…`, beside];
}

function row(kind: string, label: string, tensor: Value["gradient"], top: number, width: number) {
  const left = PADDING + (label ? (label.length + 1) * CHARACTER : 0);
  const grid = tensor && tensor.lines.length > 1 ? tensor.grid : undefined;
  const words = tensor?.lines.at(-1) ?? (tensor === null ? "None" : "–");
  const text = squeezed(words, left + (grid ? MAP_WIDTH : 0), 16, width);
  text.classList.add(tensor === null ? "tl-none" : grid ? "tl-range" : "tl-figures");
  const map = tensor && grid && tensorCells(grid, MAP_WIDTH - 8, 18, tensor.shape);
  map?.setAttribute("transform", `translate(${left} 3)`);
  return svg(
    "g",
    { class: kind, transform: `translate(0 ${top})` },
    label && svg("path", { class: "tl-rule", d: `M${PADDING} 0H${width - PADDING}` }),
    label && svg("text", { class: "tl-row-label", x: PADDING, y: 16 }, label),
    map,
    text,
  );
}

/** Text that is squeezed if a what-if has made it longer than its node. */
function squeezed(words: string, x: number, y: number, width: number): SVGTextElement {
  const space = width - x - 4;
  const fit =
    words.length * CHARACTER > space ? { textLength: space, lengthAdjust: "spacingAndGlyphs" } : {};
  return svg("text", { x, y, ...fit }, words);
}
