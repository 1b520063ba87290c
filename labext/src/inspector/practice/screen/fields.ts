/** Where an answer is given: a text box, or two rows of pieces. */
import { div, h, put } from "../../dom";
import { answerText, Unreadable } from "../answers/numbers";
import { LONGEST, readAnswer } from "../answers/reader";
import type { NumbersTask, PiecesTask, PracticeNode, ShapeTask, Task } from "../types";
import { radioGroup } from "./form";

interface Field {
  element: HTMLElement;
  /** What the answer comes to, so far. */
  reading: HTMLElement;
  /** As `mark` takes it. */
  typed(): string;
  focus(): void;
}

export function answerField(node: PracticeNode, task: Task): Field {
  return task.kind === "pieces" ? piecesField(task) : textField(node, task);
}

function textField(node: PracticeNode, task: NumbersTask | ShapeTask): Field {
  // The value's shape and not the answer's, which would give a None away.
  const shape = task.kind === "gradient" ? node.tensor.shape : [];
  const input = h("input", {
    type: "text",
    maxlength: LONGEST,
    placeholder: task.kind === "shape" ? "the size of each axis" : blank(shape),
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    "data-first-focus": "",
  });
  const reading = div("tl-reading");
  if (task.kind !== "shape") {
    input.addEventListener("input", () => put(reading, readingOf(input.value, shape)));
  }
  const name = task.kind === "shape" ? `shape of ${node.derivative}` : task.name;
  const element = h("label", { class: "tl-answer" }, h("span", {}, `${name} =`), input);
  return { element, reading, typed: () => input.value, focus: () => input.focus() };
}

/** Such as [[_, _], [_, _]]. */
function blank(shape: number[]): string {
  const nested = ([length, ...rest]: number[]): string =>
    length === undefined ? "_" : `[${Array(Math.min(length, 12)).fill(nested(rest)).join(", ")}]`;
  return shape.length ? nested(shape) : "number, calculation or None";
}

/** Nothing while it cannot be read, or if it only repeats what is typed. */
function readingOf(typed: string, shape: number[]): string {
  try {
    const answer = readAnswer(typed, shape);
    const written = typed.match(/-?[\d.]+(e-?\d+)?/g)?.map(Number);
    return String(written) === String(answer?.values) ? "" : `Read as ${answerText(answer)}`;
  } catch (error) {
    if (error instanceof Unreadable) {
      return "";
    }
    throw error;
  }
}

function piecesField({ pieces, operator }: PiecesTask): Field {
  const sides = ["Left", "Right"].map((side) => radioGroup(`${side} of ${operator}`, pieces));
  sides[0].inputs[0].dataset.firstFocus = "";
  const element = div("tl-pieces", sides[0].element, h("b", {}, operator), sides[1].element);
  const chosen = () => sides.map((side) => side.chosen());
  const reading = div("tl-reading");
  element.addEventListener("change", () => {
    const expression = chosen().map((i) => pieces[i] ?? "_");
    put(reading, `Read as ${expression.join(` ${operator} `)}`);
  });
  return {
    element,
    reading,
    typed: () =>
      chosen()
        .filter((i) => i >= 0)
        .join(" "),
    focus: () => sides[0].inputs[Math.max(0, chosen()[0])].focus(),
  };
}
