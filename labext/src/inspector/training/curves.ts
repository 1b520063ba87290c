/** A loop's figures, one chart above another on one axis of steps. */
import { div, h, svg } from "../dom";
import { figure } from "../format";
import { type Axis, isLogScale, isNumber, type Values } from "../plots/axes";
import { chart, key } from "../plots/chart";
import { type Area, line, type Mark, points, rule } from "../plots/marks";
import { count, series, Steps } from "./steps";
import type { Loop } from "./types";

/** What the tab adds to the figures. */
export interface Marking {
  findings?: { step: number; label: string; isProblem: boolean }[];
  /** The examined step that the other tabs show. */
  shown?: number;
  /** A step that is wanted on the next run. */
  wanted?: number;
  onPick?: (step: number) => void;
}

interface Row {
  title: string;
  remark?: string;
  marks: Mark[];
  height: number;
}

const LEFT = 58;
const [TALL, MEDIUM, SHORT] = [150, 76, 40];
const EPOCHS_HEIGHT = 18;
const PIXELS_AN_EPOCH = 36;

export function curves(loop: Loop, marking: Marking = {}): HTMLElement {
  const steps = new Steps(loop);
  const rows = [lossRow(loop, steps), ...normRows(loop, steps), rateRow(loop, steps)].filter(
    (row) => row.marks.some((mark) => mark.ys.some((y) => y !== null)),
  );
  const examined = (loop.examined ?? []).map(([step]) => step);
  const margin = Math.max(0.5, steps.last / 100);
  const x: Axis = { title: "step", isWhole: true, ends: [1 - margin, steps.last + margin] };
  const charts = rows.map(({ title, remark, marks, height }, i) => {
    const y = yAxis(marks);
    const isLog = isLogScale(y, marks[0].ys.concat(...marks.slice(1).map((mark) => mark.ys)));
    const remarks = [remark, isLog && "log scale"].map((words) => words && div("tl-faint", words));
    const picture = chart({
      name: title,
      x,
      y,
      marks: [
        epochs(steps, i === 0),
        ...upright(marking, i === 0),
        ...marks,
        i === 0 && examinedDots(marks[0], examined),
      ],
      height:
        height + (i === rows.length - 1 ? 30 : 0) + (i === 0 && loop.epoch ? EPOCHS_HEIGHT : 0),
      stacked: {
        left: LEFT,
        top: i === 0 && loop.epoch ? EPOCHS_HEIGHT : 0,
        isLast: i === rows.length - 1,
      },
      onPick: marking.onPick,
    });
    return div("tl-curve", div("tl-curve-name", div("", title), ...remarks), picture);
  });
  const keys = (rows[0]?.marks ?? []).filter((mark) => mark.label);
  const heading = h("span", { class: "tl-plot-title" }, loop.title);
  return div(
    "tl-loop-curves",
    div("tl-caption tl-plot-keys", heading, ...(keys.length > 1 ? keys.map(key) : [])),
    ...charts,
    byEpoch(loop),
  );
}

function over(steps: Steps, ys: Values, label: string, draw = line): Mark {
  const tip = (i: number) => `${steps.name(steps.numbers[i])}: ${label} ${figure(ys[i]!)}`;
  return draw(steps.numbers, ys, { label, tip });
}

function lossRow(loop: Loop, steps: Steps): Row {
  const marks = [over(steps, series(loop.loss), "loss")];
  if (loop.epochs?.steps) {
    const { numbers, training, validation } = loop.epochs;
    const [epoch, own, ys] = [numbers, training, validation].map(series);
    const tip = (i: number) =>
      `after epoch ${count(Number(epoch[i]))}: validation loss ${figure(ys[i]!)}, ` +
      `mean training loss ${figure(own[i]!)}`;
    const xs = series(loop.epochs.steps).map(Number);
    marks.push(line(xs, ys, { label: "validation loss", colour: "orange", isDashed: true, tip }));
  }
  return { title: "loss", marks, height: TALL };
}

function normRows(loop: Loop, steps: Steps): Row[] {
  const row = (title: string, mark: Mark, remark?: string) => ({
    title,
    remark,
    marks: [mark],
    height: MEDIUM,
  });
  if (loop.normOf !== "update") {
    return [row("gradient norm", over(steps, series(loop.norm), "gradient norm"))];
  }
  return [
    row(
      "gradient norm",
      over(steps, series(loop.gradient), "gradient norm", points),
      "examined steps only",
    ),
    row("update norm", over(steps, series(loop.norm), "update norm")),
  ];
}

function rateRow(loop: Loop, steps: Steps): Row {
  const rates = series(loop.rate);
  const isConstant = new Set(rates.filter(isNumber)).size === 1;
  const marks = [over(steps, rates, "learning rate")];
  return { title: "learning rate", marks, height: isConstant ? SHORT : MEDIUM };
}

/** A curve that hardly moves must look flat, so the axis is never a sliver around it. */
function yAxis(marks: Mark[]): Axis {
  const numbers = marks.flatMap((mark) => mark.ys).filter(isNumber);
  const include = Math.min(...numbers) >= 0 && new Set(numbers).size > 1 ? [0] : [];
  return { title: "", scale: "auto", include };
}

function examinedDots(curve: Mark, examined: number[]): Mark {
  const places = examined.map((step) => curve.xs.indexOf(step)).filter((i) => i >= 0);
  const tip = (i: number) => `${curve.tip!(places[i])}, examined`;
  const [xs, ys] = [places.map((i) => Number(curve.xs[i])), places.map((i) => curve.ys[i])];
  const draw = ({ x, y, top, bottom }: Area) =>
    xs.map((step, i) => {
      const cy = y.at(ys[i]) ?? (ys[i] === "inf" ? top : bottom);
      return svg("circle", { class: "tl-examined-dot", cx: x.at(step), cy, r: 4 });
    });
  return { ...points(xs, ys, { tip }), label: undefined, isPreferred: true, draw };
}

/** Lines through every chart, which are named in the first. */
function upright({ findings = [], shown, wanted }: Marking, isFirst: boolean): Mark[] {
  const named = (label: string) => (isFirst ? label : undefined);
  return [
    ...(shown ? [rule({ x: shown }, { colour: "grey", isDashed: false })] : []),
    ...(wanted
      ? [rule({ x: wanted }, { colour: "grey", label: named(`step ${count(wanted)}`) })]
      : []),
    ...findings.map(({ step, label, isProblem }) =>
      rule({ x: step }, { colour: isProblem ? "red" : "grey", label: named(label) }),
    ),
  ];
}

/** Every other epoch is shaded if there is room to number them all. Else some have a notch. */
function epochs(steps: Steps, isFirst: boolean): Mark {
  const draw = ({ x, left, right, top, bottom }: Area) => {
    const spans = steps.someEpochs((right - left) / PIXELS_AN_EPOCH);
    const areAll = spans.every(([epoch], i) => epoch === spans[0][0] + i);
    const words = (at: number, text: string, anchor: string) =>
      svg("text", { class: "tl-plot-tick", "text-anchor": anchor, x: at, y: top - 7 }, text);
    const drawn = spans.flatMap(([epoch, first, last]): (SVGElement | false)[] => {
      const [a, b] = [x.at(first - 0.5)!, x.at(last + 0.5)!];
      const stripe = { class: "tl-epoch", x: a, y: top, width: b - a, height: bottom - top };
      return [
        areAll
          ? epoch % 2 === 0 && svg("rect", stripe)
          : svg("path", { class: "tl-grid", d: `M${(a + b) / 2} ${top - 4}V${bottom}` }),
        isFirst && words((a + b) / 2, count(epoch), "middle"),
      ];
    });
    const title = isFirst && spans.length > 0 && words(left - 6, "epoch", "end");
    return [...drawn, title].filter((element) => !!element);
  };
  return { xs: [], ys: [], draw };
}

/** Earlier releases did not store at which step an epoch ended. */
function byEpoch({ epochs }: Loop): HTMLElement | undefined {
  if (!epochs || epochs.steps) {
    return undefined;
  }
  const xs = series(epochs.numbers).map(Number);
  return chart({
    x: { title: "epoch", isWhole: true },
    y: { title: "loss", scale: "auto" },
    marks: [
      line(xs, series(epochs.training), { label: "training loss" }),
      line(xs, series(epochs.validation), {
        label: "validation loss",
        colour: "orange",
        isDashed: true,
      }),
    ],
  });
}
