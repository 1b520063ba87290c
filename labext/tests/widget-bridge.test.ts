import assert from "node:assert/strict";
import { test } from "node:test";
import { answerFor, askThroughWidget, NO_ANSWER } from "../src/widget-bridge";

Object.assign(globalThis, { window: new EventTarget() });

test("a question reaches only its own recording's widget, and only while that is there", async () => {
  const stop = answerFor("a", async ({ scene }) => ({ height: scene }));
  assert.deepEqual(await askThroughWidget({ live: "a", scene: 3 }), { height: 3 });
  assert.equal(await askThroughWidget({ live: "b", scene: 3 }), NO_ANSWER);
  stop();
  assert.equal(await askThroughWidget({ live: "a", scene: 3 }), NO_ANSWER);
});
