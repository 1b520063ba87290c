/** From the values along an axis to its scale and its ticks. */
import { scaleLinear, scaleLog } from "d3-scale";
import { figure } from "../format";
import type { Cell } from "../types";

/** null is a value that is not known. */
export type Values = (Cell | null)[];

export interface Axis {
  title: string;
  /** "auto" is a log scale if no value is negative and they span two orders of magnitude. */
  scale?: "linear" | "log" | "auto";
  /** Values that the axis reaches, besides those of the marks. */
  include?: Values;
  /** Its exact ends, whatever the marks hold. */
  ends?: [number, number];
  /** Ticks fall on whole numbers. */
  isWhole?: boolean;
  /** Words in place of the numbers 0, 1, 2..., as under bars. */
  names?: string[];
}

export interface Scale {
  isLog: boolean;
  ends: [number, number];
  ticks: [value: number, text: string][];
  /** The pixel of a value, or undefined if the axis has no place for it. */
  at(value: Cell | null): number | undefined;
}

const LOG_FROM = 100;

export const isNumber = (value: unknown): value is number => Number.isFinite(value);

export function scaleOf(axis: Axis, values: Values, pixels: number[], mostTicks: number): Scale {
  const numbers = [...values, ...(axis.include ?? [])].filter(isNumber);
  const isLog = isLogScale(axis, values);
  const ends = axis.ends ?? endsOf(axis, isLog ? numbers.filter((x) => x > 0) : numbers, isLog);
  const scale = (isLog ? scaleLog() : scaleLinear()).domain(ends).range(pixels);
  const distinct = [...new Set(numbers)];
  const spread = () => (isLog ? logTicks(ends, mostTicks) : linearTicks(axis, ends, mostTicks));
  const ticks = distinct.length === 1 && !axis.ends ? [+distinct[0].toPrecision(4)] : spread();
  const texts = axis.names ?? (isLog ? logTexts(ticks) : distinctTexts(ticks));
  return {
    isLog,
    ends,
    ticks: texts.map((text, i) => [axis.names ? i : ticks[i], text]),
    at: (value) => (isNumber(value) && (value > 0 || !isLog) ? scale(value) : undefined),
  };
}

export function isLogScale({ scale, include = [] }: Axis, values: Values): boolean {
  const sized = [...values, ...include].filter(isNumber).filter((x) => x !== 0);
  const least = Math.min(...sized);
  const isWide = least > 0 && Math.max(...sized) > LOG_FROM * least;
  return scale === "log" || (scale === "auto" && isWide);
}

/** With a little room, so that nothing is drawn on the edge. */
function endsOf(axis: Axis, numbers: number[], isLog: boolean): [number, number] {
  if (axis.names) {
    return [-0.5, axis.names.length - 0.5];
  }
  const [low, high] = numbers.length ? [Math.min(...numbers), Math.max(...numbers)] : [1, 1];
  if (isLog) {
    const room = Math.max(1.2, 10 ** (0.05 * (Math.log10(high) - Math.log10(low))));
    return [low / room || low, Math.min(high * room, Number.MAX_VALUE)];
  }
  const room = 0.05 * high - 0.05 * low || Math.abs(high) / 2 || 1;
  return [low === 0 && high > 0 ? 0 : low - room, high + room];
}

function linearTicks(axis: Pick<Axis, "isWhole">, ends: number[], most: number): number[] {
  const some = (count: number) =>
    scaleLinear()
      .domain(ends)
      .ticks(count)
      .filter((tick) => !axis.isWhole || Number.isInteger(tick));
  // d3 takes the count as a hint. A scale cannot be read from fewer than two ticks.
  const choices = Array.from({ length: most + 3 }, (_, i) => some(i + 1));
  const enough = choices.filter((ticks) => ticks.length > 1);
  return enough.findLast((ticks) => ticks.length <= most) ?? enough[0] ?? choices.at(-1)!;
}

/** 1, 2 and 5 times each power of ten if there is room, or else some of the powers. */
function logTicks([low, high]: number[], most: number): number[] {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const powers = Array.from({ length: last - first + 1 }, (_, i) => first + i);
  const some = (multiples: number[], stride: number) =>
    powers
      .filter((power) => power % stride === 0)
      .flatMap((power) => multiples.map((times) => Number(`${times}e${power}`)))
      .filter((tick) => low <= tick && tick <= high);
  const strides = [1, 2, 3, 4, 5, 10, 20, 50, 100, 200];
  const choices = [some([1, 2, 5], 1), some([1, 3], 1), ...strides.map((n) => some([1], n))];
  const enough = choices.filter((ticks) => ticks.length > 1);
  const fitting = enough.find((ticks) => ticks.length <= most) ?? enough.at(-1);
  return fitting ?? linearTicks({}, [low, high], most);
}

/** All in full, or all with exponents. */
function logTexts(ticks: number[]): string[] {
  const areShort = ticks.every((tick) => tick >= 1e-4 && tick < 1e5);
  const short = (tick: number) => tick.toExponential().replace("e+0", "").replace("e+", "e");
  return ticks.map((tick) => (areShort ? tickText(tick, 4) : short(tick)));
}

function distinctTexts(ticks: number[]): string[] {
  const isExact = (digits: number) => ticks.every((x) => +x.toPrecision(digits) === x);
  const digits = [4, 6, 8, 10].find(isExact) ?? 12;
  return ticks.map((tick) => tickText(tick, digits));
}

function tickText(tick: number, digits: number): string {
  const isLong = Number.isInteger(tick) && Math.abs(tick) >= 1e3 && Math.abs(tick) < 1e7;
  return isLong ? tick.toLocaleString("en-US") : figure(tick, digits);
}
