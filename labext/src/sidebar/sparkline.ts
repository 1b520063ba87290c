/** A line the height of a word. */
import { svg } from "../inspector/dom";
import { figure } from "../inspector/format";
import type { Curve } from "./curves";

const [WIDTH, HEIGHT, MARGIN] = [48, 14, 2];

export function sparkline(curve: Curve): SVGElement {
  const { xs, ys } = curve;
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
  return svg(
    "svg",
    { class: "tl-spark", width: WIDTH, height: HEIGHT, role: "img", "aria-label": inWords(curve) },
    svg("path", { d: line.join("") }),
    svg("path", { class: "tl-spark-break", d: breaks.join("") }),
  );
}

/** Its ends, and whatever between them the ends would hide. */
export function inWords({ title, unit, xs, ys }: Curve): string {
  const text = (i: number) => (ys[i] === null ? "None" : figure(ys[i], 3));
  const at = (i: number) => `${text(i)} at ${unit} ${xs[i].toLocaleString("en")}`;
  const numbers = ys.filter((y) => typeof y === "number");
  const [first, last] = [0, ys.length - 1];
  const inside = (word: string, i: number) =>
    i >= 0 && text(i) !== text(first) && text(i) !== text(last) && `${word}${at(i)}`;
  const remarks = [
    inside("lowest ", ys.indexOf(Math.min(...numbers))),
    inside("highest ", ys.indexOf(Math.max(...numbers))),
    inside(
      "",
      ys.findIndex((y) => typeof y !== "number"),
    ),
  ];
  const ends = `${title} from ${text(first)} to ${at(last)}`;
  return [ends, ...remarks.filter(Boolean)].join(", ");
}
