/** Which of a loop's figures are drawn, each in a chart of its own. */
import { figure } from "../format";
import { isNumber, type Values } from "../plots/axes";
import { line, type Mark, points } from "../plots/marks";
import { count, series, type Steps } from "./steps";
import type { Loop } from "./types";

export interface Row {
  title: string;
  remark?: string;
  /** The first has a value for each step. */
  marks: Mark[];
  height: number;
  /** Whether the examined steps are ringed. */
  hasRings: boolean;
}

const [TALL, MEDIUM, SHORT] = [144, 72, 32];

export function rowsOf(loop: Loop, steps: Steps): Row[] {
  const examined = new Set(loop.examined?.map(([step]) => step));
  const row = (title: string, ys: Values, height: number): Row => {
    const tip = (i: number) => `${steps.name(steps.numbers[i])}: ${title} ${figure(ys[i]!)}`;
    const known = steps.numbers.filter((_, i) => ys[i] !== null);
    // A line through a few steps, far apart, would claim to know those between.
    const isSparse =
      known.length < ys.length && known.length <= Math.max(examined.size, ys.length / 20);
    const mark = (isSparse ? points : line)(steps.numbers, ys, { label: title, tip });
    const isExamined = isSparse && known.every((step) => examined.has(step));
    const remark = isExamined ? "examined steps only" : undefined;
    return { title, remark, marks: [mark], height, hasRings: !isSparse };
  };
  const loss = row(loop.lossName ?? "loss", series(loop.loss), TALL);
  const rates = series(loop.rate);
  const isConstant = new Set(rates.filter(isNumber)).size === 1;
  return [
    { ...loss, marks: [...loss.marks, ...validation(loop)] },
    row("gradient norm", series(loop.normOf ? loop.gradient : loop.norm), MEDIUM),
    row("update norm", loop.normOf ? series(loop.norm) : [], MEDIUM),
    { ...row("learning rate", rates, isConstant ? SHORT : MEDIUM), hasRings: false },
  ].filter(({ marks }) => marks.some((mark) => mark.ys.some((y) => y !== null)));
}

function validation({ epochs }: Loop): Mark[] {
  if (!epochs?.steps) {
    return [];
  }
  const [numbers, means, ys] = [epochs.numbers, epochs.training, epochs.validation].map(series);
  const tip = (i: number) =>
    `after epoch ${count(Number(numbers[i]))}: validation loss ${figure(ys[i]!)}` +
    (means[i] === null ? "" : `, mean training loss ${figure(means[i])}`);
  const xs = series(epochs.steps).map(Number);
  return [line(xs, ys, { label: "validation loss", colour: "orange", isDashed: true, tip })];
}
