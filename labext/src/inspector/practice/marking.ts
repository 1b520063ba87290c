/** What a student's answer to one task comes to. */
import { shapeText, unpack, unravel } from "../format";
import { type Match, match } from "./answers/matcher";
import { type Answer, isSameShape, Unreadable } from "./answers/numbers";
import { readAnswer, readShape } from "./answers/reader";
import type { Numbers, NumbersTask, PiecesTask, ShapeTask, Slip, Task } from "./types";
import { listed } from "./words";

export type Mark =
  | { verdict: "right"; isRounded?: boolean }
  /** All the slips that give this answer, the likeliest first. */
  | { verdict: "slip"; slips: Slip<unknown>[] }
  | { verdict: "wrong"; says: string }
  /** It does not count as a try. */
  | { verdict: "unreadable"; says: string };

/** For pieces, `typed` is their positions with a space between them. */
export function mark(task: Task, typed: string): Mark {
  try {
    if (task.kind === "pieces") {
      return markPieces(task, typed.split(" ").filter(Boolean).map(Number));
    }
    return task.kind === "shape" ? markShape(task, readShape(typed)) : markNumbers(task, typed);
  } catch (error) {
    if (error instanceof Unreadable) {
      return { verdict: "unreadable", says: error.message };
    }
    throw error;
  }
}

export function unpacked(numbers: Numbers): Answer {
  const value = (cell: number | string) => Number(String(cell).replace("inf", "Infinity"));
  return numbers && { shape: numbers.shape, values: unpack(numbers.cells).map(value) };
}

function markNumbers(task: NumbersTask, text: string): Mark {
  const right = unpacked(task.answer);
  const typed = readAnswer(text, right?.shape ?? []);
  const slips = task.slips.map((slip) => unpacked(slip.gives));
  const found = match(typed, right, slips, task.slack?.split(" ").map(Number));
  switch (found.kind) {
    case "right":
      return { verdict: "right", isRounded: found.isRounded };
    case "slip":
      return { verdict: "slip", slips: found.slips.map((i) => task.slips[i]) };
    case "too few digits":
      throw new Unreadable("That is close. Keep more digits, or type the calculation itself.");
    default:
      return { verdict: "wrong", says: whatIsWrong(task, typed, found) };
  }
}

function whatIsWrong(task: NumbersTask, typed: Answer, found: Match): string {
  if (!typed) {
    return "A gradient does arrive here, so it is not None.";
  }
  const shape = task.answer?.shape ?? [];
  if (found.kind === "wrong shape") {
    const rule = `A gradient has the shape of its value, which is ${shapeText(shape)}.`;
    const wanted = shape.length ? rule : "The answer is a single number.";
    return `What you typed has the shape ${shapeText(typed.shape)}. ${wanted}`;
  }
  const elements = found.kind === "wrong" ? found.elements : [];
  if (!elements.length || elements.length === typed.values.length) {
    return "";
  }
  const places = elements.map((i) => `[${unravel(i, shape).join(", ")}]`);
  return `Look again at ${listed(places)}. The rest is right.`;
}

function markShape(task: ShapeTask, typed: number[] | null): Mark {
  return markExactly(task, (shape) =>
    shape && typed ? isSameShape(shape, typed) : shape === typed,
  );
}

function markPieces(task: PiecesTask, chosen: number[]): Mark {
  if (chosen.length !== task.answer.length) {
    throw new Unreadable(`Choose a piece for each side of ${task.operator}.`);
  }
  const inOrder = (pieces: number[]) => String(task.commutes ? pieces.toSorted() : pieces);
  return markExactly(task, (pieces) => inOrder(pieces) === inOrder(chosen));
}

function markExactly<T>(task: { answer: T; slips: Slip<T>[] }, isTyped: (one: T) => boolean): Mark {
  if (isTyped(task.answer)) {
    return { verdict: "right" };
  }
  const slips = task.slips.filter((slip) => isTyped(slip.gives));
  return slips.length ? { verdict: "slip", slips } : { verdict: "wrong", says: "" };
}
