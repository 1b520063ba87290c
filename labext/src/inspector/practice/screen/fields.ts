/** Where an answer is given: a text box, or two rows of pieces. */
import { div, h, put } from "../../dom";
import { answerText, Unreadable } from "../answers/numbers";
import { LONGEST, readAnswer } from "../answers/reader";
import type { NumbersTask, PiecesTask, PracticeNode, ShapeTask, Task } from "../types";
import { nameOf } from "../words";
import { radioGroup } from "./form";

interface Field {
  element: HTMLElement;
  /** What a typed calculation comes to. */
  reading?: HTMLElement;
  /** As `mark` takes it. */
  typed(): string;
  focus(): void;
}

export function answerField(node: PracticeNode, task: Task): Field {
  return task.kind === "pieces" ? piecesField(node, task) : textField(node, task);
}

function textField(node: PracticeNode, task: NumbersTask | ShapeTask): Field {
  // The value's shape and not the answer's, which would give a None away.
  const shape = task.kind === "gradient" ? node.tensor.shape : [];
  const input = h("input", {
    type: "text",
    maxlength: LONGEST,
    placeholder: task.kind === "shape" ? "(rows, columns)" : blank(shape),
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    "data-first-focus": "",
  });
  const reading = div("tl-reading");
  if (task.kind !== "shape") {
    input.addEventListener("input", () => put(reading, readingOf(input.value, shape)));
  }
  const element = h(
    "label",
    { class: "tl-answer" },
    h("span", {}, `${nameOf(node, task)} =`),
    input,
  );
  return { element, reading, typed: () => input.value, focus: () => input.focus() };
}

/** Such as [[_, _], [_, _]]. */
function blank(shape: number[]): string {
  const nested = ([length, ...rest]: number[]): string =>
    length === undefined ? "_" : `[${Array(Math.min(length, 12)).fill(nested(rest)).join(", ")}]`;
  return shape.length ? nested(shape) : "a number, or a calculation";
}

/** Nothing while it cannot be read, or if it only repeats what is typed. */
function readingOf(typed: string, shape: number[]): string {
  try {
    const text = answerText(readAnswer(typed, shape));
    const isPlain = /^[-\d.,[\]\s]*$/.test(typed) && !/\d-|-\s|\d,\d/.test(typed);
    return isPlain || text === typed.trim() ? "" : `That is ${text}`;
  } catch (error) {
    if (error instanceof Unreadable) {
      return "";
    }
    throw error;
  }
}

function piecesField({ derivative }: PracticeNode, { pieces, operator }: PiecesTask): Field {
  const sides = ["Left", "Right"].map((side) => radioGroup(`${side} of ${operator}`, pieces));
  sides[0].inputs[0].dataset.firstFocus = "";
  const element = div(
    "tl-pieces",
    h("span", {}, `${derivative} =`),
    sides[0].element,
    h("span", {}, operator),
    sides[1].element,
  );
  const chosen = () => sides.map((side) => side.chosen());
  return {
    element,
    typed: () =>
      chosen()
        .filter((i) => i >= 0)
        .join(" "),
    focus: () => sides[0].inputs[Math.max(0, chosen()[0])].focus(),
  };
}
