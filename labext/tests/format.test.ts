import assert from "node:assert/strict";
import { test } from "node:test";
import {
  byteCount,
  figure,
  shapeText,
  sliderRange,
  unpack,
  unravel,
} from "../src/inspector/format";

test("packed numbers are read back, with NaN and inf as text", () => {
  assert.deepEqual(unpack("1 -2.5 1e-07 NaN inf -inf"), [1, -2.5, 1e-7, "NaN", "inf", "-inf"]);
});

test("a number has four digits, but no zeros that it does not have", () => {
  const numbers = [0, 0.123456, -0.99, 1021.4, 123456, 1234567, 0.0001, 0.00001234];
  const texts = ["0", "0.1235", "-0.99", "1021", "123456", "1.235e6", "0.0001", "1.234e-5"];
  assert.deepEqual(
    numbers.map((number) => figure(number)),
    texts,
  );
  assert.equal(figure(1021, 3), "1021");
  assert.equal(figure("NaN"), "NaN");
});

test("bytes are counted in powers of 1024", () => {
  const texts = ["0 B", "1023 B", "1 KiB", "1.5 MiB", "2048 GiB"];
  assert.deepEqual([0, 1023, 1024, 1.5 * 2 ** 20, 2 ** 41].map(byteCount), texts);
});

test("a shape is written as Python writes it", () => {
  assert.deepEqual([[], [3], [2, 3]].map(shapeText), ["()", "(3,)", "(2, 3)"]);
});

test("a flat index is unravelled with the last axis changing fastest", () => {
  assert.deepEqual(unravel(17, [2, 3, 4]), [1, 1, 1]);
  assert.deepEqual(unravel(0, []), []);
});

test("a slider stops at round numbers within its range", () => {
  assert.deepEqual(sliderRange(0, 6), { min: 0, max: 6, step: 0.05 });
  assert.deepEqual(sliderRange(-0.333, 0.777), { min: -0.33, max: 0.77, step: 0.01 });
});
