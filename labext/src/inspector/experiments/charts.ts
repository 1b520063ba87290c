/** The loss along an update, and histograms. */
import { figure, unpack } from "../format";
import { isNumber } from "../plots/axes";
import { chart } from "../plots/chart";
import { band, bars, type Colour, line, type Mark, point, rule } from "../plots/marks";
import type { Histogram, LossAlongALine } from "./types";

export const HEIGHT = 170;
const GROUPS: Colour[] = ["blue", "orange"];
const LOG_FROM = 20;
const ROOM_FOR_A_LABEL = 1.2;

export function alongALine(name: string, data: LossAlongALine): HTMLElement {
  const [xs, losses] = [unpack(data.xs).map(Number), unpack(data.losses)];
  const numbers = losses.filter(isNumber);
  const after = losses[data.taken];
  const isWide = Math.min(...numbers) > 0 && Math.max(...numbers) > LOG_FROM * data.before;
  const label = "the step taken";
  return chart({
    name,
    x: { title: data.axis, scale: "log" },
    y: { title: "loss", scale: isWide ? "log" : "linear" },
    height: HEIGHT,
    marks: [
      line(xs, losses),
      isNumber(after)
        ? point(xs[data.taken], after, { label })
        : rule({ x: xs[data.taken] }, { label, colour: "orange" }),
      data.lowest !== null &&
        point(xs[data.lowest], Number(losses[data.lowest]), { label: "lowest", colour: "green" }),
      rule({ y: data.before }, { label: "before the step" }),
    ],
  });
}

export function histogram(name: string, data: Histogram): HTMLElement {
  const edges = unpack(data.edges).map(Number);
  const [width, count] = [edges[1] - edges[0], data.shares.length];
  const groups = data.shares.map(([label, packed], group) => {
    const percents = unpack(packed).map((share) => 100 * Number(share));
    const filled = [...percents.keys()].filter((i) => percents[i] > 0);
    const tip = (i: number) => {
      const bin = filled[i];
      return `${figure(percents[bin], 2)}% from ${figure(edges[bin], 3)} to ${figure(edges[bin + 1], 3)}`;
    };
    return bars(
      filled.map((i) => edges[i] + (width * (group + 0.5)) / count),
      filled.map((i) => percents[i]),
      {
        width: (0.9 * width) / count,
        colour: GROUPS[group],
        label: count > 1 ? label : undefined,
        tip,
      },
    );
  });
  const highest = Math.max(...groups.flatMap((group) => group.ys.filter(isNumber)));
  const ends = data.band?.slice(1).filter(isNumber) ?? [];
  return chart({
    name,
    x: {
      title: data.axis,
      include: ends.flatMap((end) => [end - width / 2, end + width / 2]),
      isWhole: width === 1,
    },
    y: { title: `% of the ${data.counted}`, include: data.band && [ROOM_FOR_A_LABEL * highest] },
    height: HEIGHT,
    marks: [...groups, data.band && range(data.band, width)],
  });
}

/** One that is narrower than half a bin would not be seen, so it is a line. */
function range([label, low, high]: NonNullable<Histogram["band"]>, binWidth: number): Mark {
  const x = [isNumber(low) ? low : -Infinity, isNumber(high) ? high : Infinity];
  const isNarrow = x[1] - x[0] < binWidth / 2;
  return isNarrow
    ? rule({ x: (x[0] + x[1]) / 2 }, { label, colour: "green" })
    : band({ x }, { label });
}
