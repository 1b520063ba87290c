/** A small chart of one curve over whole numbers, such as steps. */
import type { Axis, Values } from "./axes";
import { chart } from "./chart";
import { line } from "./marks";

const HEIGHT = 128;

export function linePlot(title: string, x: string, y: Axis, xs: number[], ys: Values): HTMLElement {
  return chart({ title, x: { title: x, isWhole: true }, y, marks: [line(xs, ys)], height: HEIGHT });
}
