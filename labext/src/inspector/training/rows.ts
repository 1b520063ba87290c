/** Which of a loop's figures are drawn, each in a chart of its own. */
import { figure } from "../format";
import { isNumber, type Values } from "../plots/axes";
import { envelope } from "../plots/envelope";
import { line, type Mark } from "../plots/marks";
import { count, series, type Steps } from "./steps";
import type { Loop } from "./types";

export interface Row {
  title: string;
  /** The first has a value for each step. */
  marks: Mark[];
  height: number;
  /** Whether the examined steps are ringed. */
  hasRings: boolean;
}

const [TALL, MEDIUM, SHORT] = [144, 72, 32];

export function rowsOf(loop: Loop, steps: Steps): Row[] {
  const loss = row(steps, loop.lossName ?? "loss", series(loop.loss), TALL, loop.stretch);
  const rates = series(loop.rate);
  const isConstant = new Set(rates.filter(isNumber)).size === 1;
  return [
    { ...loss, marks: [...loss.marks, ...validation(loop)] },
    normRow(loop, steps),
    { ...row(steps, "learning rate", rates, isConstant ? SHORT : MEDIUM), hasRings: false },
  ].filter(({ marks }) => marks.some((mark) => mark.ys.some((y) => y !== null)));
}

/** Sentences on what the curves cannot show. */
export function caveats(loop: Loop, steps: Steps): string[] {
  const [losses, norms] = [series(loop.loss), series(loop.norm)];
  const bad = losses.findIndex((y, i) => typeof y === "string" || typeof norms[i] === "string");
  const hasGaps = losses.slice(0, bad < 0 ? undefined : bad).includes(null);
  return [
    isThinned(loop.stretch) &&
      `A band spans the lowest and highest of every ${count(loop.stretch!)} steps.`,
    bad >= 0 && `Red shading is NaN or inf, first at ${steps.name(steps.numbers[bad])}.`,
    hasGaps && "Where no loss is drawn, it could not be read from the compiled step.",
    loop.normOf && "The compiled step's gradients could not be read, so its update stands in.",
  ].filter((sentence) => typeof sentence === "string");
}

/** The lowest and the highest of two steps are both of them. */
const isThinned = (stretch = 1) => stretch > 2;

function row(steps: Steps, title: string, ys: Values, height: number, stretch = 1): Row {
  const tip = (i: number) => `${steps.name(steps.numbers[i])}: ${title} ${figure(ys[i]!)}`;
  const [xs, style] = [steps.numbers, { label: title, tip }];
  const curve = isThinned(stretch) ? envelope(xs, ys, stretch, style) : line(xs, ys, style);
  return { title, marks: [curve], height, hasRings: true };
}

function normRow(loop: Loop, steps: Steps): Row {
  const norms = row(
    steps,
    `${loop.normOf ?? "gradient"} norm`,
    series(loop.norm),
    MEDIUM,
    loop.stretch,
  );
  const [[curve], gradients] = [norms.marks, series(loop.gradient)];
  const tip = (i: number) =>
    curve.tip!(i) + (gradients[i] == null ? "" : `, gradient norm ${figure(gradients[i])}`);
  return { ...norms, marks: [{ ...curve, tip }] };
}

function validation({ epochs, loss }: Loop): Mark[] {
  if (!epochs?.steps) {
    return [];
  }
  const [numbers, means, ys] = [epochs.numbers, epochs.training, epochs.validation].map(series);
  const tip = (i: number) =>
    `after epoch ${count(Number(numbers[i]))}: validation loss ${figure(ys[i]!)}` +
    (means[i] === null ? "" : `, mean training loss ${figure(means[i])}`);
  const xs = series(epochs.steps).map(Number);
  const style = { label: "validation loss", colour: "orange", isDashed: true, tip } as const;
  const isShadedAlready = series(loss).some((y) => typeof y === "string");
  return [line(xs, ys, { ...style, shading: isShadedAlready ? false : "validation loss: " })];
}
