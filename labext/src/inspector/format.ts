/** Numbers as text, the way the kernel writes them. */
import type { Cell, Packed } from "./types";

const MOST_STOPS = 130;

export function unpack(packed: Packed): Cell[] {
  return packed.split(" ").map((text) => (Number.isFinite(+text) ? +text : (text as Cell)));
}

export function figure(value: Cell, digits = 4): string {
  if (typeof value !== "number") {
    return String(value);
  }
  if (Math.abs(value) >= 10 ** (digits - 1) && Math.abs(value) < 1e6) {
    return value.toFixed(0); // 1021 is not 1020
  }
  const rounded = Number(value.toPrecision(digits));
  const isExtreme =
    rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= Math.max(1e6, 10 ** digits));
  return isExtreme ? rounded.toExponential().replace("e+", "e") : String(rounded);
}

export function byteCount(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${power ? figure(bytes / 1024 ** power, 3) : bytes} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** A slider's stops are round numbers: multiples of 1 or 5 times a power of ten. */
export function sliderRange(low: number, high: number) {
  const finest = (high - low) / MOST_STOPS;
  const power = 10 ** Math.floor(Math.log10(finest));
  const step = [1, 5, 10].map((times) => times * power).find((size) => size >= finest)!;
  const tidy = (value: number) => Number(value.toPrecision(10));
  const [min, max] = [Math.ceil(tidy(low / step)), Math.floor(tidy(high / step))];
  return { min: tidy(min * step), max: tidy(max * step), step: tidy(step) };
}

export function shapeText(shape: number[]): string {
  return `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;
}

/** The position, axis by axis, of an element of a flattened array. */
export function unravel(index: number, shape: number[]): number[] {
  return shape.map((size, axis) => Math.floor(index / product(shape.slice(axis + 1))) % size);
}

export function product(sizes: number[]): number {
  return sizes.reduce((a, b) => a * b, 1);
}
