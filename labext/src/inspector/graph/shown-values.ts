/** Which of its values each node shows at a stage, or in an iteration. render/slide_decks.py does the same. */
import type { Content, GraphNode, Step, Value } from "../types";

export interface Shown {
  /** null if the node has nothing to show: not yet, or not in this iteration. */
  value: number | null;
  hasGradient: boolean;
}

export function shownAt(
  content: Content,
  node: GraphNode,
  members: number[],
  when: { step: number | null; round: number | null },
): Shown {
  const results = resultsOf(content, node, members);
  const step = when.step === null ? undefined : content.steps[when.step];
  if (!step) {
    const inRound = results.find((value) => content.values[value].round?.[0] === when.round);
    const goesRound = when.round !== null && node.repeats > 1 && content.values[node.value].round;
    return { value: goesRound ? (inRound ?? null) : node.value, hasGradient: true };
  }
  const value = atStep(content, step, members, results);
  const isDone = (one: Step) => one.kind !== "forward" && one.value === value;
  return { value, hasGradient: content.steps.slice(0, when.step! + 1).some(isDone) };
}

/** A layer's gradient is known once the backward pass has been through all of it. */
export function isPassed(content: Content, members: number[], step: number | null): boolean {
  const last = content.steps.findLastIndex(
    ({ kind, value }) => kind !== "forward" && members.includes(value),
  );
  return step === null || (last >= 0 && last <= step);
}

function atStep(content: Content, step: Step, members: number[], results: number[]): number | null {
  const involved = [step.value, ...(step.edges ?? []).flatMap((edge) => edge.slice(0, 2))];
  const earlier = results.filter((value) => value < step.value);
  const round = content.values[step.value].round?.join();
  const beside = results.find((value) => round && content.values[value].round?.join() === round);
  const nearest =
    step.kind === "forward"
      ? earlier.at(-1)
      : (beside ?? results[earlier.length] ?? earlier.at(-1));
  return involved.find((value) => members.includes(value)) ?? nearest ?? null;
}

/** What a node gives in each of its iterations, leaving out the work inside a box. */
export function resultsOf(content: Content, node: GraphNode, members: number[]): number[] {
  // Older data has no slots, and there the op and its line must do.
  const slot = (value: Value) => value.slot ?? [value.op, value.at].join();
  const last = slot(content.values[node.value]);
  return members.filter((value) => !node.holds || slot(content.values[value]) === last);
}

/** A node that stands for several values must say which of them it shows. */
export function titleFor(content: Content, node: GraphNode, value: number, isMoving: boolean) {
  const isOwn = value === node.value && !(isMoving && node.repeats > 1);
  return isOwn ? node.title : content.values[value].equation;
}
