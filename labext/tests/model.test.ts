import assert from "node:assert/strict";
import { test } from "node:test";
import { caption } from "../src/inspector/download/drawing";
import { content, newModel } from "./examples";

test("a part is drawn at once, and again only when what it follows changes", () => {
  const model = newModel();
  const drawn: (number | null)[] = [];
  model.follow(["step"], () => drawn.push(model.state.step));
  model.set({ tab: "graph" });
  model.set({ step: 2 });
  model.set({ step: 2 });
  assert.deepEqual(drawn, [null, 2]);
});

test("another call starts afresh, on the same tab", () => {
  const model = newModel();
  model.set({ step: 2, whatIf: content });
  model.set({ scene: 0 });
  assert.equal(model.state.step, 2);
  model.set({ scene: 1 });
  const { step, whatIf, tab } = model.state;
  assert.deepEqual([step, whatIf, tab], [null, null, "gradients"]);
});

test("an error while redrawing is reported and not thrown", () => {
  const faults: unknown[] = [];
  const model = newModel((error) => faults.push(error));
  model.follow(["scene"], () => model.scene.content);
  model.set({ scene: 9 });
  assert.equal(faults.length, 1);
});

test("a value is found in the node that stands for it", () => {
  const model = newModel();
  assert.deepEqual(
    [0, 2, 5, null].map((value) => model.nodeOf(value)),
    [0, 1, -1, -1],
  );
});

test("a line is named with its cell or script, unless it is in the cell above", () => {
  const model = newModel();
  assert.equal(model.lineOf([0, 3], "cell [2]"), "line 3");
  assert.equal(model.lineOf([1, 3], "cell [1]"), "line 3 of cell [1]");
  assert.equal(model.lineOf([0, 3], "/home/me/train.py"), "line 3 of train.py");
  assert.equal(model.lineOf([0, 3], "C:\\work\\train.py"), "line 3 of train.py");
  assert.equal(model.lineOf(null), "");
});

test("a downloaded picture says its stage, its line and its formula", () => {
  const model = newModel();
  assert.deepEqual(caption(model), []);
  model.set({ step: 4 });
  const lines = ["Backward, stage 5 of 6. Line 3: h = h * 2", "v1 = 4", "Iteration 1 of 2."];
  assert.deepEqual(caption(model), lines);
});

test("a long caption is wrapped and loses nothing", () => {
  const model = newModel();
  const banner = `What if ${"x is 1 and ".repeat(20)}${"y".repeat(100)}`;
  model.set({ whatIf: content, banner });
  const lines = caption(model);
  assert.ok(lines.every((line) => line.length <= 64));
  assert.equal(lines.join("").replaceAll(" ", ""), banner.replaceAll(" ", ""));
});
