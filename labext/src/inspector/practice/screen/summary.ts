/** At the end: what was right at the first try, and which slips came back. */
import { button, div, h, prose } from "../../dom";
import { type Outcome, outcomes, slipsMade, wasFirstTry } from "../progress";
import { quizResults } from "../quiz-results";
import type { Session } from "../session";
import { code, listed } from "../words";

export function summary(session: Session): HTMLElement {
  const { exercise, progress, quizAnswers, call } = session;
  const all = outcomes(exercise, progress);
  const predictions = quizAnswers && !progress.again ? quizResults(call.quiz, quizAnswers) : [];
  const chip = (node: number) => {
    const tasks = all.filter((outcome) => outcome.node === node);
    const tone = tasks.every(({ log }) => wasFirstTry(log)) ? "right" : "note";
    const name = h("code", {}, exercise.nodes[node].derivative);
    return h("li", { "data-tone": tone }, name, `: ${howItWent(tasks)}`);
  };
  const firstTries = all.filter(({ log }) => wasFirstTry(log)).length;
  const missed = predictions.filter(({ isRight }) => !isRight).map(({ fact }) => fact);
  return h(
    "div",
    { class: "tl-summary", role: "group", "aria-label": "Summary" },
    h(
      "div",
      { class: "tl-prompt", tabindex: -1, "data-first-focus": "" },
      h("b", {}, `Finished: ${firstTries} of ${all.length} right at the first try.`),
      predictions.length > 0 && !missed.length && " Your answers about the tape were right.",
    ),
    h("ul", { class: "tl-outcomes" }, ...[...new Set(all.map(({ node }) => node))].map(chip)),
    ...slipLines(session),
    missed.length > 0 && div("", h("b", {}, "Missed about the tape: "), ...prose(missed.join(" "))),
    div("tl-choices", ...waysOn(session)),
  );
}

/** Of one node's tasks. */
function howItWent(tasks: Outcome[]): string {
  const firstTries = tasks.filter(({ log }) => wasFirstTry(log)).length;
  if (firstTries === tasks.length) {
    return "first try";
  }
  if (tasks.length > 1) {
    return `${firstTries} of ${tasks.length}`;
  }
  const [{ task, log }] = tasks;
  if (log.hints >= task.hints.length) {
    return "shown";
  }
  return log.misses.length ? `${log.misses.length + 1} tries` : "with a hint";
}

function slipLines({ exercise, progress, practice }: Session): HTMLElement[] {
  return slipsMade(progress).map(([kind, nodes]) => {
    const places = listed([...new Set(nodes)].map((node) => code(exercise.nodes[node].symbol)));
    const wasBefore = progress.earlierSlips?.includes(kind);
    const lead = nodes.length > 1 || wasBefore ? "Came back:" : "One slip:";
    const times = nodes.length > 1 ? `${nodes.length} times, ` : "";
    const before = wasBefore ? ", as with the last numbers" : "";
    const text = `${practice.slipNames[kind]}, ${times}at ${places}${before}.`;
    return div("tl-slip-line", h("b", {}, lead, " "), ...prose(text));
  });
}

function waysOn(session: Session): (HTMLElement | false)[] {
  const { call, callNumber, exerciseNumber, practice } = session;
  const others = [...practice.calls.keys()].filter(
    (i) => i !== callNumber && practice.calls[i].exercises.length,
  );
  const nextCall = others.find((i) => i > callNumber) ?? others.at(0);
  return [
    session.hasKernel &&
      button("Again with other numbers", () => void session.again(), {
        class: "tl-button tl-primary",
      }),
    exerciseNumber + 1 < call.exercises.length &&
      button("Next layer", () => session.chooseExercise(exerciseNumber + 1)),
    nextCall !== undefined && button("Another call", () => session.chooseCall(nextCall)),
  ];
}
