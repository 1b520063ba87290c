/** Whether typed numbers are the right ones, allowing for rounding on paper, or else a slip's. */
import { type Answer, fitsShape, type Numbers } from "./numbers";

export type Match =
  | { kind: "right"; isRounded: boolean }
  /** The positions of all the slips that give this number, the nearest first. */
  | { kind: "slip"; slips: number[] }
  /** Rounded so far that it cannot be told from a wrong answer. */
  | { kind: "too few digits" }
  | { kind: "wrong shape" }
  /** The positions of the wrong elements. None has no elements. */
  | { kind: "wrong"; elements: number[] };

/** What float32 loses over a few operations. */
const NOISE = 2e-5;
/** What rounding to the four digits that are shown loses. */
const FOUR_DIGITS = 5e-4;
/** What a few products of numbers with three digits lose. */
const ON_PAPER = 0.01;
/** A short answer, such as 12.5, is reached exactly, or by way of the four digits that are shown. */
const ON_PAPER_IF_SHORT = 0.001;
/** Where a number fits two answers, it is taken for one only if it is this many times nearer. */
const CLEARLY_NEARER = 3;

/** `slack` is how far off each element may be where terms cancel, and digits are lost. */
export function match(typed: Answer, right: Answer, slips: Answer[], slack: number[] = []): Match {
  const toRight = distance(typed, right, slack);
  const toSlips = slips.map((slip) => distance(typed, slip));
  const toSlip = Math.min(...toSlips);
  const isRightAsShown = toRight <= FOUR_DIGITS && toSlip > NOISE;
  if (toRight <= NOISE || isRightAsShown || toRight * CLEARLY_NEARER < toSlip) {
    return { kind: "right", isRounded: toRight > NOISE };
  }
  if (toSlip <= NOISE || toSlip * CLEARLY_NEARER < toRight) {
    const nearest = [...slips.keys()].filter((i) => toSlips[i] <= toSlip + NOISE);
    return { kind: "slip", slips: nearest };
  }
  if (!typed || !right) {
    return { kind: "wrong", elements: [] };
  }
  if (!fitsShape(typed.shape, right.shape)) {
    return { kind: "wrong shape" };
  }
  const largest = largestOf(right);
  const elements = [...right.values.keys()].filter((i) => {
    const [a, b] = [typed.values[i], right.values[i]];
    return elementDistance(a, b, largest, slack[i]) === Infinity && !isRoughly(a, b, largest);
  });
  return elements.length ? { kind: "wrong", elements } : { kind: "too few digits" };
}

/** The largest relative error, or Infinity if rounding does not explain it. */
function distance(typed: Answer, expected: Answer, slack: number[] = []): number {
  if (!typed || !expected) {
    return typed === expected ? 0 : Infinity;
  }
  if (!fitsShape(typed.shape, expected.shape)) {
    return Infinity;
  }
  const largest = largestOf(expected);
  return Math.max(
    0,
    ...expected.values.map((b, i) => elementDistance(typed.values[i], b, largest, slack[i])),
  );
}

function elementDistance(typed: number, expected: number, largest: number, slack = 0): number {
  // Terms that cancel leave noise in place of a zero, in the engine and in what is typed.
  const isZero = (value: number) => Math.abs(value) <= 1e-6 * largest;
  const isTypedZero = expected === 0 && Math.abs(typed) < 1e-15;
  if (Object.is(typed, expected) || isTypedZero || (isZero(typed) && isZero(expected))) {
    return 0;
  }
  const error = Math.abs(typed / expected - 1);
  const isWhole = Number.isInteger(rounded(expected, 6)) && Math.abs(expected) < 1e5;
  if (isWhole && Number.isInteger(typed)) {
    return typed === Math.round(expected) ? 0 : Infinity;
  }
  if (Math.abs(typed - expected) <= slack) {
    return Math.min(error, 1);
  }
  const isShort = isWhole || Math.abs(rounded(expected, 3) / expected - 1) < 1e-6;
  const isNear = error <= (isShort ? ON_PAPER_IF_SHORT : ON_PAPER);
  const isRounding = !Number.isInteger(typed) && [2, 3].some((n) => isCutTo(n, typed, expected));
  return isNear || isRounding ? error : Infinity;
}

/** Such as 0.06 for 0.0625, 0.99 for 1, or 0 for an element that is tiny beside the others. */
function isRoughly(typed: number, expected: number, largest: number): boolean {
  if (typed === 0) {
    return Math.abs(expected) < ON_PAPER * largest;
  }
  const error = Math.abs(typed / expected - 1);
  const isClose = error <= 2 * ON_PAPER && !Number.isInteger(typed);
  const isRounding = [1, 2].some((digits) => typed === rounded(expected, digits));
  return isClose || (isRounding && !Number.isInteger(expected));
}

/** Whether it is `expected` to so many significant digits, rounded up or down. */
function isCutTo(digits: number, typed: number, expected: number): boolean {
  const unit = 10 ** (Math.floor(Math.log10(Math.abs(expected))) + 1 - digits);
  const [units, exact] = [Math.abs(typed) / unit, rounded(Math.abs(expected) / unit, 6)];
  const isCut = [Math.round(exact), Math.floor(exact)].includes(rounded(units, 9));
  return isCut && Math.sign(typed) === Math.sign(expected);
}

function rounded(value: number, digits: number): number {
  return Number(value.toPrecision(digits));
}

function largestOf({ values }: Numbers): number {
  return Math.max(0, ...values.filter(Number.isFinite).map(Math.abs));
}
