import assert from "node:assert/strict";
import { test } from "node:test";
import { answerText, Unreadable } from "../src/inspector/practice/answers/numbers";
import { readAnswer, readShape } from "../src/inspector/practice/answers/reader";

function reads(shape: number[], expected: Record<string, string[]>) {
  for (const [text, spellings] of Object.entries(expected)) {
    for (const typed of spellings) {
      assert.equal(answerText(readAnswer(typed, shape)), text, typed);
    }
  }
}

function refuses(read: () => unknown, message: RegExp) {
  assert.throws(read, (error) => error instanceof Unreadable && message.test(error.message));
}

test("a number is read in all its spellings", () => {
  reads([], {
    "0.25": [
      "0.25",
      "1/4",
      ".25",
      " +0.25 ",
      "0,25",
      "０．２５",
      "¼",
      "1÷4",
      "2^-2",
      "2⁻²",
      "25E-2",
    ],
    "1372": ["2*7*98", "2×7×98", "2·7·98", "2 x 7 x 98", "2(7)(98)", "1_372", "1372.", "1.372e3"],
    "-0.03": ["-3e-2", "−0.03", "–3e−2", "-3*10^-2", "-3 × 10⁻²", "-0,03", "-(0.01 + 0.02)"],
    "1.5": ["1,5", "1½", "3*0,5", "2 -0.5", "dz/dx = 3/2", "3/2 = 1.5", "≈ 1.5"],
    "0.125": ["0,125"],
    None: ["None", "none", " NONE "],
    inf: ["inf", "∞", "1/0"],
    NaN: ["nan", "0/0"],
  });
});

test("powers and signs bind as in Python", () => {
  reads([], { "-4": ["-2^2", "-2**2", "-2²"], "512": ["2^3^2"], "7": ["1+2*3", "1--6", "14/4*2"] });
});

test("the usual functions and constants are known", () => {
  reads([], {
    "2.718": ["exp(1)", "e", "e^1", "np.exp(1)", "tf.math.exp(1.0)"],
    "1.414": ["sqrt(2)", "√2", "2**.5", "SQRT 2"],
    "-1.98": ["2cos(3)", "2 cos 3", "2*cos(3)"],
    "0.42": ["1 - tanh(1)^2", "1-tanh(1)²"],
    "3": ["log2(8)", "ln(e^3)", "6sigmoid(0)", "3 sin(π/2)", "2exp(0)+1"],
  });
});

test("lists are read with commas, spaces or semicolons", () => {
  reads([2], {
    "[1, -2]": ["[1, -2]", "[1,-2]", "[1 -2]", "[ 1. -2.]", "1, -2", "1 -2", "(1, -2)", "[1; -2]"],
    "[2, 4]": ["2*[1, 2]", "2[1 2]", "[4, 8]/2", "[1, 2]*[2, 2]", "[3 - 1, 2*2,]", "[3 - 1 4]"],
    "[1, 5]": ["1,5", "[1,5]"],
    "[1.5, 2.5]": ["[1,5; 2,5]", "[1,5 2,5]", "[1,5, 2,5]", "［1.5，2.5］"],
    "[100, 200]": ["100,200", "[100 200]"],
  });
  reads([2, 2], {
    "[[1, 5], [2, 5]]": ["[[1,5],[2,5]]", "[[1 5] [2 5]]", "[1,5; 2,5]", "1 5; 2 5", "[1,5][2,5]"],
  });
});

test("lists can be summed, and multiplied to one number", () => {
  reads([], { "11": ["sum([5, 6])", "mean([10 12])", "[1, 2] @ [3, 4]", "[1, 2]·[3, 4]"] });
  refuses(() => readAnswer("sum([[1, 2], [3, 4]])", [2]), /rows or columns yourself/);
});

test("an answer of another shape is read as it stands", () => {
  reads([], { "[1, 2]": ["[1, 2]", "[1 2]", "1, 2"] });
  reads([2, 2], { "3": ["3"], "[1, 2, 3]": ["[1 2 3]"], "[1, -2]": ["[1 -2]"] });
});

test("what cannot be read says why", () => {
  const messages: Record<string, RegExp> = {
    "": /Type an answer/,
    "2*x": /in place of “x”/,
    "2x": /in place of “x”/,
    "alert(1)": /in place of “alert”/,
    constructor: /in place of/,
    "2*": /ends too soon/,
    "(1+2": /ends too soon/,
    "1+2)": /“\)” is out of place/,
    "[]": /out of place/,
    "1.2.3": /missing before .3/,
    "1 1/2": /missing before 1/,
    "1,372": /as 1372 or 1.372/,
    "1 372": /as 1372\./,
    "[[1, 2], [3]]": /not all of one length/,
    "[1, 2]ᵀ": /transposed numbers out/,
    "[[1, 2]] @ [1, 2]": /two lists/,
    "[1, 2]*[1, 2, 3]": /do not pair up/,
    ["(".repeat(500)]: /too many brackets/,
    ["-".repeat(500)]: /too many/,
    ["1".repeat(5000)]: /at most/,
  };
  for (const [typed, message] of Object.entries(messages)) {
    refuses(() => readAnswer(typed, []), message);
  }
});

test("any text is either read or refused", () => {
  const parts = [..."0123.,;e-+*/^()[] x²=", "cos", "None"];
  let seed = 1;
  const draw = (count: number) => (seed = (seed * 48271) % 2147483647) % count;
  let read = 0;
  for (let i = 0; i < 5000; i++) {
    const typed = Array.from({ length: 1 + draw(8) }, () => parts[draw(parts.length)]).join("");
    try {
      const answer = readAnswer(typed, [[], [2]][draw(2)]);
      assert.equal(
        answer?.values.length,
        answer?.shape.reduce((a, b) => a * b, 1),
        typed,
      );
      read++;
    } catch (error) {
      assert.ok(error instanceof Unreadable, typed);
    }
  }
  assert.ok(read > 200);
});

test("a shape is read with or without its brackets", () => {
  for (const typed of ["(2, 3)", "2x3", "2 × 3", "[2 3]", "2,3", "2 by 3", "shape=(2,3)"]) {
    assert.deepEqual(readShape(typed), [2, 3], typed);
  }
  assert.deepEqual(["(3,)", "3", "()", "scalar"].map(readShape), [[3], [3], [], []]);
  for (const typed of ["2.5", "(2, -3)", "big", "x", "(2, 3"]) {
    refuses(() => readShape(typed), /Write a shape as/);
  }
});
