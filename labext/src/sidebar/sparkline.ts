/** A line the height of a word. */
import { svg } from "../inspector/dom";
import { figure } from "../inspector/format";
import type { Cell } from "../inspector/types";

const [WIDTH, HEIGHT, MARGIN] = [48, 14, 2];

export function sparkline(title: string, xs: number[], ys: (Cell | null)[]): SVGElement {
  const numbers = ys.filter((y) => typeof y === "number");
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const along = (share: number, length: number) =>
    (MARGIN + share * (length - 2 * MARGIN)).toFixed(1);
  const spot = (i: number) => {
    const y = ys[i];
    const height = typeof y === "number" && high > low ? (high - y) / (high - low) : 0.5;
    return `${along((xs[i] - xs[0]) / (xs.at(-1)! - xs[0]), WIDTH)} ${along(height, HEIGHT)}`;
  };
  const isNumber = (i: number) => typeof ys[i] === "number";
  const line = ys.map((_, i) => (isNumber(i) ? `${isNumber(i - 1) ? "L" : "M"}${spot(i)}h0` : ""));
  const breaks = ys.map((_, i) => (isNumber(i) ? "" : `M${spot(i)}h0`));
  const label = `${title} from ${figure(ys[0] ?? "NaN", 3)} to ${figure(ys.at(-1) ?? "NaN", 3)}`;
  return svg(
    "svg",
    { class: "tl-spark", width: WIDTH, height: HEIGHT, role: "img", "aria-label": label },
    svg("path", { d: line.join("") }),
    svg("path", { class: "tl-spark-break", d: breaks.join("") }),
  );
}
