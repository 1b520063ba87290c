/** Filtering and sorting rows. */
import { product, shapeText } from "../inspector/format";
import { BADGES, HOW } from "./row";
import type { Row } from "./types";

const NAMES = new Intl.Collator("en", { numeric: true });

export const BY_LAYER = "By layer";
export const ORDERS: Record<string, (a: Row, b: Row) => number> = {
  [BY_LAYER]: () => 0,
  "Oldest first": () => 0,
  Name: (a, b) => NAMES.compare(a.name, b.name),
  "Problems first": (a, b) => Number(hasBadge(b)) - Number(hasBadge(a)),
  "Gradient norm": (a, b) => gradientNorm(b) - gradientNorm(a),
  Size: (a, b) => product(b.shape) - product(a.shape),
};

/** The rows that mention every word of the filter. */
export function arranged(rows: Row[], filter: string, order: string): Row[] {
  const words = filter.toLowerCase().split(/\s+/);
  const matches = (row: Row) => {
    const labels = [
      row.badge && BADGES[row.badge],
      row.how && HOW[row.how],
      row.jacobian && "Jacobian",
      row.valueBadge,
      row.old && "old",
      ...Object.values(row.owner ?? {}),
    ];
    const shown = [row.name, shapeText(row.shape), row.dtype, ...labels.filter(Boolean)];
    const text = shown.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const sorted = rows.filter(matches).sort((a, b) => ORDERS[order](a, b) || a.id - b.id);
  return order === BY_LAYER ? byLayer(sorted) : sorted;
}

/** First the variables of no model, and then each model's, with those of a layer together. */
function byLayer(rows: Row[]): Row[] {
  const owned = rows.filter((row) => row.owner);
  const models = groups(owned, (row) => row.owner?.model);
  const layers = models.flatMap((model) => groups(model, (row) => row.owner?.layer));
  return [...rows.filter((row) => !row.owner), ...layers.flat()];
}

function groups(rows: Row[], keyOf: (row: Row) => unknown): Row[][] {
  const found = new Map<unknown, Row[]>(rows.map((row) => [keyOf(row), []]));
  rows.forEach((row) => found.get(keyOf(row))?.push(row));
  return [...found.values()];
}

function hasBadge(row: Row): boolean {
  return !!(row.badge ?? row.valueBadge);
}

/** NaN and inf count as the largest, and no gradient or an old one as the smallest. */
function gradientNorm({ gradient, old }: Row): number {
  const norm = old ? -1 : (gradient?.norm ?? -1);
  return typeof norm === "number" ? norm : Number.MAX_VALUE;
}
