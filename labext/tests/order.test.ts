import assert from "node:assert/strict";
import { test } from "node:test";
import { arranged } from "../src/sidebar/order";
import type { Row } from "../src/sidebar/types";

const ROWS = [
  { id: 1, name: "w10", shape: [2, 3], dtype: "float32", gradient: { norm: 5 }, how: "trainable" },
  { id: 2, name: "w2", shape: [], dtype: "float64", gradient: null, badge: "None" },
  { id: 3, name: "bias", shape: [9], dtype: "float32", gradient: { norm: "NaN" }, badge: "NaN" },
  { id: 4, name: "x", shape: [], dtype: "float32", gradient: { norm: 0 }, badge: "zero" },
] as Row[];

const names = (filter: string, order: string) =>
  arranged(ROWS.toReversed(), filter, order)
    .map((row) => row.name)
    .join(" ");

test("each order sorts the rows, and ties stay oldest first", () => {
  assert.equal(names("", "Oldest first"), "w10 w2 bias x");
  assert.equal(names("", "Name"), "bias w2 w10 x");
  assert.equal(names("", "Problems first"), "w2 bias x w10");
  assert.equal(names("", "Gradient norm"), "bias w10 x w2");
  assert.equal(names("", "Size"), "bias w10 w2 x");
});

test("a row must show every word of the filter, in any case", () => {
  assert.equal(names("W float32", "Name"), "w10");
  assert.equal(names("all zero", "Name"), "x");
  assert.equal(names("(9,)", "Name"), "bias");
  assert.equal(names("undefined", "Name"), "");
});

test("by layer, a model's weights stay together, after the variables of no model", () => {
  const owners = ["g/a", "d/a", "", "g/b", "g/a"].map((path) => path.split("/"));
  const rows = owners.map(([model, layer], id) => {
    return { id, shape: [] as number[], owner: model ? { model, layer } : undefined } as Row;
  });
  const ids = (filter: string) => arranged(rows, filter, "By layer").map((row) => row.id);
  assert.deepEqual(ids(""), [2, 0, 4, 3, 1]);
  assert.deepEqual(ids("g b"), [3]);
});
