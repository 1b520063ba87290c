/** A loop's figures, one chart above another on one axis of steps. */
import { div, h } from "../dom";
import { type Axis, isLogScale, isNumber } from "../plots/axes";
import { chart, key } from "../plots/chart";
import { rule } from "../plots/marks";
import { epochs, type Flag, flags, LINE_HEIGHT, rings } from "./landmarks";
import { caveats, type Row, rowsOf } from "./rows";
import { count, Steps } from "./steps";
import type { Loop } from "./types";

/** What the tab adds to the figures. */
export interface Marking {
  findings?: Flag[];
  /** The examined step that the other tabs show. */
  shown?: number;
  /** The steps that are wanted on the next run. */
  wanted?: number[];
  onPick?: (step: number) => void;
}

const [LEFT, AXIS_HEIGHT] = [62, 30];

export function curves(loop: Loop, marking: Marking = {}): HTMLElement {
  const { findings = [], shown, wanted = [], onPick } = marking;
  const steps = new Steps(loop);
  const rows = rowsOf(loop, steps);
  const examined = (loop.examined ?? []).map(([step]) => step);
  const room = Math.max(0.5, steps.last / 100);
  const x: Axis = { title: "step", isWhole: true, ends: [1 - room, steps.last + room] };
  const charts = rows.map((row, i) => {
    const [isFirst, isLast] = [i === 0, i === rows.length - 1];
    const top = isFirst ? LINE_HEIGHT * [loop.epoch, findings.length].filter(Boolean).length : 0;
    const asked = (step: number) =>
      rule({ x: step }, { colour: "green", label: isFirst ? `step ${count(step)}` : undefined });
    const picture = chart({
      name: row.title,
      x,
      y: yAxis(row),
      marks: [
        epochs(steps, isFirst),
        ...flags(findings, isFirst),
        ...wanted.filter((step) => step >= 1 && step <= steps.last).map(asked),
        ...row.marks,
        row.hasRings && rings(row.marks[0], examined, shown),
      ],
      height: top + row.height + (isLast ? AXIS_HEIGHT : 0),
      stacked: { left: LEFT, top, isLast },
      onPick,
    });
    return div("tl-curve", nameOf(row), picture);
  });
  const caption = div("tl-caption", caveats(loop, steps).join(" "));
  return div("tl-loop-curves", heading(loop, rows), ...charts, caption);
}

function heading(loop: Loop, rows: Row[]): HTMLElement {
  const keys = rows[0]?.marks.slice(1).map(key) ?? [];
  const title = h("span", { class: "tl-plot-title" }, loop.title);
  return div("tl-caption tl-plot-keys", title, ...keys);
}

function nameOf(row: Row): HTMLElement {
  const isLog = isLogScale(yAxis(row), valuesOf(row));
  return div("tl-curve-name", div("", row.title), isLog && div("tl-faint", "log scale"));
}

/** A linear axis starts at 0, so that a curve that hardly moves looks flat. */
function yAxis(row: Row): Axis {
  const numbers = valuesOf(row);
  const include = Math.min(...numbers) >= 0 && new Set(numbers).size > 1 ? [0] : [];
  return { title: "", scale: "auto", include };
}

const valuesOf = ({ marks }: Row) => marks.flatMap((mark) => mark.ys).filter(isNumber);
