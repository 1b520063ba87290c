import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { slipsMade } from "../src/inspector/practice/progress";
import { Session } from "../src/inspector/practice/session";
import { keyOf, load, type Saved, store } from "../src/inspector/practice/storage";
import type { Exercise, Practice } from "../src/inspector/practice/types";
import type { Host, Reply, View } from "../src/inspector/types";

/** For `y = x * x`. The one slip is a path left out. */
function squaring(x: number): Exercise {
  const numbers = (value: number) => ({ shape: [], cells: String(value) });
  const node = (symbol: string, needs: number[], answer: number) => {
    const slips = [{ kind: "path", gives: numbers(answer / 2), says: "A path.", arrows: [0] }];
    const task = { kind: "gradient", answer: numbers(answer), slips, hints: ["a", "b", "c"] };
    return {
      symbol,
      equation: symbol,
      derivative: `∂${symbol}`,
      gradient: {},
      needs,
      tasks: [task],
    };
  };
  return { nodes: [node("x", [1], 2 * x), node("y", [], 1)] } as Exercise;
}

function practiceOf(exercise: Exercise, isBrief = false): Practice {
  const calls = [{ title: "", limit: "", exercises: [exercise], quiz: {} }];
  return { opens: false, calls, slipNames: {}, isBrief };
}

function open(practice: Practice, ask?: Host["ask"]): Session {
  return new Session(practice, { selected: 0, files: [], live: "a" } as unknown as View, { ask });
}

function play(session: Session, node: number, ...answers: string[]): void {
  session.pick(node);
  answers.forEach((answer) => session.answer(answer));
}

beforeEach(() => {
  const items: Record<string, string> = Object.create({
    getItem: (key: string) => items[key] ?? null,
    setItem: (key: string, text: string) => (items[key] = text),
    removeItem: (key: string) => delete items[key],
  });
  Object.defineProperty(globalThis, "localStorage", { value: items, configurable: true });
});

test("what cannot be read, and the same answer again, are no tries", () => {
  const session = open(practiceOf(squaring(3)));
  play(session, 1, "", "one", "7", "7", "0.5", " 0.5", "1");
  assert.deepEqual(session.progress.logs[1], [{ misses: ["", "path"], hints: 1, isDone: true }]);
});

test("other numbers are stored with their progress, and remember the slips before", async () => {
  const seeds: unknown[] = [];
  const ask: Host["ask"] = async (question) => {
    seeds.push("seed" in question && question.seed);
    return { exercise: squaring(5) };
  };
  const session = open(practiceOf(squaring(3)), ask);
  await session.again();
  play(session, 1, "0.5", "1");
  await session.again();
  play(session, 1, "1");
  const reloaded = open(practiceOf(squaring(3)));
  play(reloaded, 0, "10");
  assert.deepEqual(seeds, [1, 2]);
  assert.equal(reloaded.feedback?.tone, "right");
  assert.deepEqual([reloaded.progress.earlierSlips, slipsMade(reloaded.progress)], [["path"], []]);
});

test("whole exercises take the place of brief ones, unless the student has begun", async () => {
  const whole = practiceOf(squaring(5));
  for (const hasBegun of [false, true]) {
    const brief = practiceOf(squaring(Number(hasBegun)), true);
    let answer = (reply: Reply): unknown => reply;
    const session = open(brief, () => new Promise((resolve) => (answer = resolve)));
    const entering = session.enter(0);
    if (hasBegun) {
      play(session, 1, "1");
    }
    answer({ whole });
    await entering;
    assert.deepEqual(open(brief).practice, hasBegun ? brief : whole);
  }
});

test("a key depends on the data, and not on the order of its fields", () => {
  assert.equal(keyOf({ a: 1, b: [{ c: 2, d: 3 }] }), keyOf({ b: [{ d: 3, c: 2 }], a: 1 }));
  const keys = Array.from({ length: 5000 }, (_, i) => keyOf({ a: i }));
  assert.equal(new Set(keys).size, keys.length);
});

test("storage drops its oldest exercises and nothing else, and ignores what is damaged", (context) => {
  let now = 0;
  context.mock.method(Date, "now", () => ++now);
  const large = { call: 0, calls: [{ progress: [] }], whole: "x".repeat(900_000) };
  localStorage.setItem("notebook", "1");
  [1, 2, 3, 4].forEach((i) => store(keyOf(i), large as unknown as Saved));
  localStorage.setItem(keyOf(5), '{"saved": {"calls": 3}}');
  const isKept = [1, 2, 3, 4, 5].map((i) => load(keyOf(i)) !== null);
  assert.deepEqual(isKept, [false, true, true, true, false]);
  assert.equal(localStorage.getItem("notebook"), "1");
});
