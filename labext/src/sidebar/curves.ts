/** The curves of a row: over its compiled steps if those came last, else over gradient calls. */
import { product } from "../inspector/format";
import type { Cell } from "../inspector/types";
import type { Row } from "./types";

export interface Curve {
  title: string;
  /** What is counted along it. */
  unit: string;
  xs: number[];
  ys: (Cell | null)[];
}

export function valueCurve(row: Row): Curve | null {
  const title = product(row.shape) === 1 ? "value" : "norm of the value";
  const { compiled, history } = row;
  return compiled
    ? curve(title, compiled.unit, compiled.changes, 1)
    : curve(title, "gradient call", history ?? [], 1);
}

export function gradientCurve(row: Row): Curve | null {
  return row.compiled ? null : curve("gradient norm", "gradient call", row.history ?? [], 2);
}

export function changeCurve({ compiled }: Row): Curve | null {
  const known = compiled?.changes.filter(([, , size]) => size !== null) ?? [];
  return compiled ? curve("size of the change", compiled.unit, known, 2) : null;
}

function curve(
  title: string,
  unit: string,
  points: [number, Cell, Cell | null][],
  column: 1 | 2,
): Curve | null {
  const [xs, ys] = [points.map((point) => point[0]), points.map((point) => point[column])];
  return xs.length > 1 && ys.some((y) => y !== null) ? { title, unit, xs, ys } : null;
}
