import assert from "node:assert/strict";
import { test } from "node:test";
import { inWords } from "../src/sidebar/sparkline";

test("a sparkline's words give what its ends would hide", () => {
  const curve = { title: "value", unit: "step", xs: [1, 20, 300, 4000] };
  assert.equal(inWords({ ...curve, ys: [4, 3, 2, 1] }), "value from 4 to 1 at step 4,000");
  assert.equal(
    inWords({ ...curve, ys: [4, 90, "NaN", 1] }),
    "value from 4 to 1 at step 4,000, highest 90 at step 20, NaN at step 300",
  );
});
