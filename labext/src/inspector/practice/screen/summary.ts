/** At the end: what was right at the first try, and which slips came back. */
import { button, div, h, prose } from "../../dom";
import { type Outcome, outcomes, slipsMade, wasFirstTry } from "../progress";
import { quizResults } from "../quiz-results";
import type { Session } from "../session";
import { code, listed, nameOf } from "../words";

export function summary(session: Session): HTMLElement {
  const { exercise, progress, quizAnswers, call } = session;
  const all = outcomes(exercise, progress);
  const predictions = quizAnswers && !progress.again ? quizResults(call.quiz, quizAnswers) : [];
  const chip = ({ node, task, log }: Outcome) =>
    h(
      "li",
      { "data-tone": wasFirstTry(log) ? "right" : "wrong" },
      h("code", {}, nameOf(exercise.nodes[node], task)),
      " ",
      h("span", {}, howItWent({ node, task, log })),
    );
  const firstTries = all.filter(({ log }) => wasFirstTry(log)).length;
  const foreseen = predictions.filter(({ isRight }) => isRight).length;
  return h(
    "div",
    { class: "tl-summary", role: "group", "aria-label": "Summary" },
    h(
      "div",
      { class: "tl-prompt", tabindex: -1, "data-first-focus": "" },
      h("b", {}, `Finished: ${firstTries} of ${all.length} right at the first try.`),
      predictions.length > 0 && ` About the tape, ${foreseen} of ${predictions.length} right.`,
    ),
    h("ul", { class: "tl-outcomes" }, ...all.map(chip)),
    ...slipLines(session),
    div("tl-choices", ...waysOn(session)),
  );
}

function howItWent({ task, log }: Outcome): string {
  if (wasFirstTry(log)) {
    return "first try";
  }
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
    const text = `${practice.slipNames[kind]}, ${times}at ${places}${wasBefore ? ", as with the last numbers" : ""}.`;
    return div("tl-slip-line", h("b", {}, lead, " "), ...prose(text));
  });
}

function waysOn(session: Session): (HTMLElement | false)[] {
  const { call, callNumber, exerciseNumber, practice } = session;
  const nextCall = practice.calls.findIndex((one, i) => i > callNumber && one.exercises.length);
  return [
    session.hasKernel &&
      button("Again with other numbers", () => void session.again(), {
        class: "tl-button tl-primary",
      }),
    exerciseNumber + 1 < call.exercises.length &&
      button("Next layer", () => session.chooseExercise(exerciseNumber + 1)),
    nextCall >= 0 && button("Next call", () => session.chooseCall(nextCall)),
  ];
}
