/** Filtering and sorting rows. */
import { product, shapeText } from "../inspector/format";
import { BADGES, HOW } from "./row";
import type { Row } from "./types";

const NAMES = new Intl.Collator("en", { numeric: true });

export const ORDERS: Record<string, (a: Row, b: Row) => number> = {
  "Oldest first": () => 0,
  Name: (a, b) => NAMES.compare(a.name, b.name),
  "Problems first": (a, b) => Number(!!b.badge) - Number(!!a.badge),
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
    ];
    const shown = [row.name, shapeText(row.shape), row.dtype, ...labels.filter(Boolean)];
    const text = shown.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return rows.filter(matches).sort((a, b) => ORDERS[order](a, b) || a.id - b.id);
}

/** NaN and inf count as the largest, and no gradient as the smallest. */
function gradientNorm({ gradient }: Row): number {
  const norm = gradient?.norm ?? -1;
  return typeof norm === "number" ? norm : Number.MAX_VALUE;
}
