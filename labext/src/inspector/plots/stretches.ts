/** The stretches of a curve that have no place on its axis, which must not look like gaps. */
import { svg } from "../dom";
import type { Cell } from "../types";
import { isNumber, type Values } from "./axes";
import { textWidth } from "./labels";
import type { Area } from "./marks";

/** NaN and inf are shaded, and named if there is room. */
export function notFinite(area: Area, xs: number[], ys: Values, before = ""): SVGElement[] {
  const { x, top, bottom } = area;
  return stretches(ys, (y) => !isNumber(y)).map(([first, last]) => {
    const [a, b] = [x.at(xs[first])! - 2, x.at(xs[last])! + 2];
    const kinds = [...new Set(ys.slice(first, last + 1))].filter((y) => y !== null);
    return svg(
      "g",
      { class: "tl-not-finite-stretch", "data-colour": "red" },
      rectangle("tl-band", [a, b, top, bottom]),
      label(before + kinds.join(" or "), a, b, (top + bottom) / 2 + 4),
    );
  });
}

/** On a log scale, 0 is a bar along the bottom. */
export function zeros({ x, bottom }: Area, xs: number[], ys: Values): SVGElement[] {
  return stretches(ys, (y) => y === 0).map(([first, last]) => {
    const [a, b] = [x.at(xs[first])! - 1, x.at(xs[last])! + 1];
    const bar = rectangle("tl-dot", [a, b, bottom - 4, bottom]);
    return svg("g", { class: "tl-zero-stretch" }, bar, label("exactly 0", a, b, bottom - 8));
  });
}

/** The first and last position of each run of such values. An unknown one does not end a run. */
function stretches(ys: Values, isSuch: (y: Cell) => boolean): [number, number][] {
  const found: [number, number][] = [];
  ys.forEach((y, i) => {
    const open = found.at(-1)?.[1] === i - 1 ? found.at(-1) : undefined;
    if (open && (y === null || isSuch(y))) {
      open[1] = i;
    } else if (y !== null && isSuch(y)) {
      found.push([i, i]);
    }
  });
  return found;
}

function label(words: string, from: number, to: number, y: number): SVGElement | false {
  const place = { "text-anchor": "middle", x: (from + to) / 2, y };
  return to - from > textWidth(words) && svg("text", { class: "tl-plot-label", ...place }, words);
}

export function rectangle(className: string, [x1, x2, y1, y2]: number[]): SVGElement {
  const [x, y] = [Math.min(x1, x2), Math.min(y1, y2)];
  const [width, height] = [Math.max(1, Math.abs(x2 - x1)), Math.max(1, Math.abs(y2 - y1))];
  return svg("rect", { class: className, x, y, width, height });
}
