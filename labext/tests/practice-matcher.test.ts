import assert from "node:assert/strict";
import { test } from "node:test";
import { match } from "../src/inspector/practice/answers/matcher";
import { readAnswer } from "../src/inspector/practice/answers/reader";

function mark(typed: string, right: string, ...slips: string[]) {
  const read = (text: string) => readAnswer(text, [2]);
  return match(read(typed), read(right), slips.map(read));
}

function marks(kind: string, pairs: string[]) {
  for (const pair of pairs) {
    const [typed, right] = pair.split(" for ");
    assert.equal(mark(typed, right).kind, kind, pair);
  }
}

test("rounding on paper is allowed for", () => {
  marks("right", [
    "0.33 for 1/3",
    "0.16 for 1/6",
    "0.17 for 1/6",
    "0.13 for 0.125",
    "0.9999 for 1",
    "107.99 for 108",
    "0.063 for 0.0625",
    "0.0042 for 0.004167",
    "108 for 108.3",
    "108 for 107.99999",
    "0.76*0.42 for 0.31985",
    "4e-9 for 4.02e-9",
    "1.23e8 for 123456789",
    "[1, 0] for [1, 1e-8]",
    "0.1+0.2-0.3 for 0",
    "-0 for 0",
    "3 for [[3]]",
    "nan for nan",
    "[inf, 1] for [inf, 1]",
    "None for None",
  ]);
});

test("a mistake in the arithmetic is not taken for rounding", () => {
  marks("wrong", [
    "0 for 0.004",
    "0 for 1e-9",
    "0.001 for 0",
    "107 for 108",
    "1370 for 1372",
    "100 for 108",
    "0.26 for 0.25",
    "0.07 for 0.0625",
    "-0.33 for 1/3",
    "0 for None",
    "None for 0",
    "inf for -inf",
    "1 for nan",
    "1e30 for inf",
  ]);
});

test("rounding that goes too far asks for more digits", () => {
  marks("too few digits", [
    "0.06 for 0.0625",
    "0.3 for 1/3",
    "0.99 for 1",
    "107.5 for 108",
    "0.004 for 0.004167",
    "13 for 12.6",
    "[1.23, 0] for [1.234, 0.004]",
  ]);
});

test("wrong elements and a wrong shape are told apart", () => {
  assert.deepEqual(mark("[1, 5, 3]", "[1, 2, 3]"), { kind: "wrong", elements: [1] });
  marks("wrong shape", ["3 for [3, 3]", "[1, 2] for [[1], [2]]"]);
});

test("a slip is named, with all the others that give the same number", () => {
  assert.deepEqual(mark("6", "108", "54", "6", "6"), { kind: "slip", slips: [1, 2] });
  assert.deepEqual(mark("0.67", "2", "2/3"), { kind: "slip", slips: [0] });
  assert.deepEqual(mark("[1, 2]", "3", "[1, 2]"), { kind: "slip", slips: [0] });
  assert.deepEqual(mark("0", "None", "0"), { kind: "slip", slips: [0] });
});

test("a slip close to the right answer is not confused with it", () => {
  const close = ["0.33333", "0.33111"] as const;
  assert.equal(mark("0.33111", ...close).kind, "slip");
  assert.equal(mark("0.331", ...close).kind, "slip");
  assert.equal(mark("0.333", ...close).kind, "right");
  assert.equal(mark("0.33", "0.33333", "0.32777").kind, "too few digits");
  assert.equal(mark("4", "4", "4").kind, "right");
});

test("where terms cancel, the slack admits what the digits on screen give", () => {
  const [right, slip, typed] = ["0.000182", "0.0001", "0.0002"].map((one) => readAnswer(one, []));
  assert.equal(match(typed, right, []).kind, "too few digits");
  assert.equal(match(typed, right, [slip], [1e-4]).kind, "right");
  assert.equal(match(slip, right, [slip], [1e-4]).kind, "slip");
});
