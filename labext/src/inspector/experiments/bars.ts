/** Losses as a table with a bar in each row, and a line through them at the reference's length. */
import { div, h } from "../dom";
import { isNumber } from "../plots/axes";
import type { Bar } from "./types";

/** Times the reference. A longer bar is cut short, or the others would be too small to compare. */
const LONGEST = 3;

export function bars(rows: Bar[]): HTMLElement {
  const lengths = rows.map(([, , length]) => (isNumber(length) ? Math.max(0, length) : Infinity));
  const whole = Math.max(1, ...lengths.map((length) => (length > LONGEST ? 1.5 : length))) * 1.05;
  const drawn = rows.map(([label, figure, , role], i) => {
    const bar = h("div", { class: "tl-loss-bar", "data-cut": lengths[i] > LONGEST });
    bar.style.width = `${100 * Math.min(1, lengths[i] / whole)}%`;
    const cells = [
      h("td", { class: "tl-loss-figure" }, figure),
      h("td", { class: "tl-loss-track" }, bar),
    ];
    return h("tr", { "data-role": role }, h("th", { scope: "row" }, label), ...cells);
  });
  const table = h("table", {}, h("tbody", {}, ...drawn));
  table.style.setProperty("--tl-reference", `${100 / whole}%`);
  return div("tl-loss-bars", table);
}
