/** A curve with more values than pixels, as the band between its lows and its highs. */
import { svg } from "../dom";
import type { Values } from "./axes";
import type { Pixel } from "./labels";
import { type Area, line, type Mark, type Style } from "./marks";
import { notFinite, zeros } from "./stretches";

/** `xs` count from 1, and hold the lowest and the highest of each stretch of this `length`. */
export function envelope(xs: number[], ys: Values, length: number, style: Style = {}): Mark {
  const draw = (area: Area) => [
    ...notFinite(area, xs, ys),
    ...(area.y.isLog ? zeros(area, xs, ys) : []),
    ...runs(area, xs, ys, length).map((run) => {
      const byHeight = run.map((pixels) => pixels.toSorted((a, b) => a[1] - b[1]));
      const [highs, lows] = [0, -1].map((end) => byHeight.map((pixels) => pixels.at(end)!));
      const outline = [run[0][0], ...highs, run.at(-1)!.at(-1)!, ...lows.reverse()];
      return svg("polygon", { class: "tl-envelope", points: outline.join(" ") });
    }),
  ];
  return { ...line(xs, ys, style), draw };
}

/** The pixels of each stretch, in runs of stretches that follow each other with no gap. */
function runs({ x, y }: Area, xs: number[], ys: Values, length: number): Pixel[][][] {
  const found: Pixel[][][] = [];
  let [latest, hasMissedOne] = [-Infinity, true];
  xs.forEach((step, i) => {
    const [stretch, height] = [Math.floor((step - 1) / length), y.at(ys[i])];
    if (height === undefined) {
      hasMissedOne = true;
    } else {
      if (hasMissedOne && stretch > latest + 1) {
        found.push([]);
      }
      if (stretch > latest) {
        found.at(-1)!.push([]);
      }
      found
        .at(-1)!
        .at(-1)!
        .push([x.at(step)!, height]);
      [latest, hasMissedOne] = [stretch, false];
    }
  });
  return found;
}
