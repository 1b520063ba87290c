import assert from "node:assert/strict";
import { test } from "node:test";
import { resultsOf, shownAt, titleFor } from "../src/inspector/graph/shown-values";
import type { Content } from "../src/inspector/types";
import { content, loopNode } from "./examples";

const shown = (step: number | null, round: number | null = null) =>
  shownAt(content, loopNode, [1, 2], { step, round });

test("a loop's node shows its last round, the picked one, or nothing", () => {
  assert.deepEqual(
    [null, 1, 7].map((round) => shown(null, round).value),
    [2, 1, null],
  );
});

test("stepping goes forward through the rounds and back again", () => {
  assert.deepEqual(
    [0, 1, 2, 3, 4, 5].map((step) => shown(step).value),
    [null, 1, 2, 2, 1, 1],
  );
});

test("a gradient shows only once the backward pass has reached it", () => {
  assert.deepEqual(
    [2, 3, 4].map((step) => shown(step).hasGradient),
    [false, true, true],
  );
});

test("a node says which of its values it shows", () => {
  assert.equal(titleFor(content, loopNode, 2, false), "h = h * 2");
  assert.equal(titleFor(content, loopNode, 2, true), "h₂ = h * 2");
  assert.equal(titleFor(content, loopNode, 1, false), "h₁ = h * 2");
});

test("a box's results leave out the work inside it, also in data that has no slots", () => {
  const box = { ...loopNode, holds: 3 };
  const withSlots = { 0: { slot: 0 }, 1: { slot: 1 }, 2: { slot: 0 } };
  const without = { 0: { op: "Tanh" }, 1: { op: "Mul" }, 2: { op: "Tanh" } };
  for (const values of [withSlots, without]) {
    assert.deepEqual(resultsOf({ values } as unknown as Content, box, [0, 1, 2]), [0, 2]);
  }
});
