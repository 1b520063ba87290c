/** The picture as it is on screen, as a file of its own. At a stage, it carries the formula. */
import { h, svg } from "../dom";
import { passOf, remarksOn } from "../graph/explanation";
import type { Model } from "../model";

const STYLES = [
  ...["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "opacity", "display"],
  ...["visibility", "font-family", "font-size", "font-weight", "text-anchor", "paint-order"],
  "shape-rendering",
];
const [FONT, CHARACTER, LINE, PADDING, NARROWEST] = [16, 9.7, 24, 12, 640];
// A node's heat map is 18 px high and has up to 16 rows, each of which must keep its own pixels.
const PNG_SCALE = 3;
const MOST_PNG_SIDE = 16_000;

function widthOf(model: Model): number {
  return Math.max(NARROWEST, Number(model.laidOut?.size[0] ?? 0));
}

/** What a reader of the file alone must be told. */
export function caption(model: Model): string[] {
  const { step, state, content, view } = model;
  const lines = [state.whatIf ? state.banner.replaceAll("`", "") : ""];
  if (step) {
    const code = step.at && view.files[step.at[0]].lines.find(([line]) => line === step.at![1]);
    const where = code ? `. Line ${code[0]}: ${code[1].trim()}` : "";
    lines.push(`${passOf(step)}, stage ${state.step! + 1} of ${content.steps.length}${where}`);
    lines.push(step.equation.join(" = "), remarksOn(model, step));
  } else if (state.round !== null) {
    lines.push(`Iteration ${state.round} of the loop`);
  }
  const columns = Math.floor((widthOf(model) - 2 * PADDING) / CHARACTER);
  const chunk = new RegExp(`\\S.{0,${columns - 1}}(?=\\s|$)|\\S{${columns}}`, "gu");
  return lines.flatMap((line) => line.match(chunk) ?? []);
}

/** With the theme's styles written into it. Frames of one pass are given the same `space`. */
export function standalone(model: Model, layer: SVGGElement, space = 0): string {
  const copy = layer.cloneNode(true) as SVGGElement;
  const originals = layer.querySelectorAll("*");
  copy.querySelectorAll("*").forEach((element, i) => {
    const style = getComputedStyle(originals[i]);
    STYLES.forEach((name) => element.setAttribute(name, style.getPropertyValue(name)));
  });
  const lines = caption(model);
  const [drawn, top] = model.laidOut!.size.map(Number);
  const width = lines.length ? widthOf(model) : drawn;
  const height = top + Math.max(lines.length, space) * LINE + (lines.length ? PADDING : 0);
  copy.setAttribute("transform", `translate(${(width - drawn) / 2} 0)`);
  const { backgroundColor, color } = getComputedStyle(layer.closest(".tl-inspector")!);
  const font = { "font-family": getComputedStyle(layer).fontFamily, "font-size": FONT };
  const whole = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("rect", { width, height, fill: backgroundColor }),
    copy,
    ...lines.map((line, i) =>
      svg("text", { x: PADDING, y: top + (i + 1) * LINE, fill: color, ...font }, line),
    ),
  );
  return new XMLSerializer().serializeToString(whole);
}

export async function png(drawing: string): Promise<Blob> {
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(drawing)}` });
  await image.decode();
  const scale = Math.min(PNG_SCALE, MOST_PNG_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")!.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
