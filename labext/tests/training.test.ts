import assert from "node:assert/strict";
import { test } from "node:test";
import { scaleOf } from "../src/inspector/plots/axes";
import { stepsIn, withSteps } from "../src/inspector/training/option";
import { Steps } from "../src/inspector/training/steps";

const ticks = (values: number[]) =>
  scaleOf({ title: "", scale: "auto" }, values, [0, 100], 5).ticks.map(([, text]) => text);

test("ticks are round, exact, and on a log scale for a wide range", () => {
  assert.deepEqual(ticks([0, 0.7]), ["0", "0.2", "0.4", "0.6"]);
  assert.deepEqual(ticks([0.6931, 0.69314]), [
    "0.6931",
    "0.69311",
    "0.69312",
    "0.69313",
    "0.69314",
  ]);
  assert.deepEqual(ticks([0, 0.01, 50]), ["0.01", "0.1", "1", "10"]);
  assert.deepEqual(ticks([1e-30, 1e30]), ["1e-20", "1", "1e20"]);
  assert.deepEqual(ticks([0.001, 0.001]), ["0.001"]);
});

test("the steps take the place of those on the line, and the rest of it stays", () => {
  assert.equal(withSteps("%%tape", ["7"]), "%%tape --examine 7");
  assert.equal(
    withSteps("%%tape t --examine 1, 2:3 --save rec  # --examine 9", ["7", "3:17"]),
    "%%tape t --save rec --examine 7 3:17  # --examine 9",
  );
});

test("what the kernel would refuse is refused", () => {
  assert.deepEqual(stepsIn(" 120, 3:17 120"), ["120", "3:17"]);
  for (const typed of ["", "0", "3:", "1\nimport os", "1 2 3 4 5 6"]) {
    assert.throws(() => stepsIn(typed));
  }
});

test("epochs are placed even where none of their steps was stored", () => {
  const loop = { title: "", loss: "", norm: "", rounds: "1 57 400", epoch: "1 3 20" };
  const steps = new Steps({ ...loop, batch: "1 17 20" });
  assert.equal(steps.name(57), "step 57 (epoch 3, batch 17)");
  assert.deepEqual(steps.someEpochs(3), [
    [10, 181, 200],
    [20, 381, 400],
  ]);
});
