/** What is said after an answer, or after a press on a node that cannot be asked. */
import type { Mark } from "./marking";
import { isDone, type Progress, waitsFor } from "./progress";
import type { Exercise, Task } from "./types";
import { code, listed } from "./words";

export interface Feedback {
  tone: "right" | "wrong" | "note";
  /** A few words in bold. */
  lead?: string;
  text: string;
  /** The arrows to light. */
  arrows?: number[];
}

export function onRight(task: Task, isRounded = false): Feedback {
  const lead = isRounded ? "Right, within rounding." : "Right.";
  return { tone: "right", lead, text: task.hints.at(-1)! };
}

export function onShown(task: Task, isAfterMiss: boolean): Feedback {
  const lead = isAfterMiss ? "Not that either. Here is the answer." : "Here is the answer.";
  return { tone: "note", lead, text: task.hints.at(-1)! };
}

export function onMiss(
  marked: Exclude<Mark, { verdict: "right" }>,
  slipNames: Record<string, string>,
): Feedback {
  if (marked.verdict !== "slip") {
    return { tone: "wrong", lead: "Not yet.", text: marked.says || "Here is a hint." };
  }
  // The number cannot tell which of several slips was made.
  const [slip, ...rest] = marked.slips;
  const others = new Set(
    rest.filter(({ kind }) => kind !== slip.kind).map(({ kind }) => slipNames[kind]),
  );
  const also = others.size ? ` Or was it ${listed([...others], "or")}?` : "";
  return { tone: "wrong", lead: "Not yet.", text: slip.says + also, arrows: slip.arrows };
}

export function onVisit(exercise: Exercise, progress: Progress, node: number): Feedback {
  const { symbol, derivative, gradient, whyGiven } = exercise.nodes[node];
  const note = (text: string): Feedback => ({ tone: "note", text });
  if (gradient === undefined) {
    return note(`${code(symbol)} is a constant here, so it needs no gradient.`);
  }
  if (isDone(progress, node)) {
    return note(whyGiven || `${code(derivative)} is done.`);
  }
  const first = waitsFor(exercise, progress, node).map((other) => exercise.nodes[other]);
  const uses = listed(first.map(({ equation }) => code(equation)));
  const gradients = listed(first.map((other) => code(other.derivative)));
  return note(
    `${code(derivative)} waits for ${gradients}, because ${code(symbol)} is used in ${uses}.`,
  );
}
