/** The arrows and frames of a picture. */
import { onPress, svg } from "../dom";
import type { Arrow, Frame } from "../types";

export function drawArrow(arrow: Arrow): SVGGElement {
  const numbers = arrow.path.split(" ").map(Number);
  const [start, curve, tip] = [numbers.slice(0, 2), numbers.slice(2, -2), numbers.slice(-2)];
  const d = `M${start.join(" ")}C${curve.join(" ")}L${tip.join(" ")}`;
  const [x, y] = arrow.labelAt?.map(Number) ?? [0, 0];
  const isCut = arrow.style === "cut";
  return svg(
    "g",
    { class: "tl-arrow", "data-style": arrow.style },
    svg("path", { class: "tl-shaft", d }),
    head("tl-head", curve.slice(-2), tip, isCut ? "M-12-5l10 10m0-10l-10 10" : "M1 0l-9 4v-8z"),
    head("tl-back-head", curve.slice(0, 2), start, "M1 0l-10 5v-10z"),
    arrow.labelAt && svg("text", { class: "tl-arrow-label", x, y: y + 4 }, arrow.label),
  );
}

function head(kind: string, from: number[], to: number[], d: string): SVGPathElement {
  const angle = (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;
  return svg("path", { class: kind, d, transform: `translate(${to.join(" ")}) rotate(${angle})` });
}

/** Its border, to go under the arrows, and its title, to go over them. */
export function drawFrame(frame: Frame, open: (picture: number) => void): SVGGElement[] {
  const [x, y, width, height] = frame.box.map(Number);
  const { opens } = frame;
  const title = svg("text", { x: x + 8, y: y + 15 }, frame.title + (opens === null ? "" : " ⊞"));
  if (opens !== null) {
    title.setAttribute("tabindex", "0");
    title.setAttribute("role", "button");
    title.setAttribute("data-tip", "Show the first iterations and the last, one by one");
    onPress(title, () => open(opens));
  }
  const parts = [svg("rect", { x, y, width, height, rx: 10 }), title];
  return parts.map((part) => svg("g", { class: "tl-frame" }, part));
}
