/** What will the tape do? It is asked before any gradient is shown, beside the code. */
import { button, div, h, prose, put } from "../../dom";
import { asOneStop } from "../../one-stop";
import { quizResults, type QuizResult } from "../quiz-results";
import type { Session } from "../session";
import type { QuizAnswers } from "../storage";
import { questionForm, radioGroup } from "./form";

export function quiz(session: Session): HTMLElement {
  const [form, results] = [div(""), h("div", { "aria-live": "polite" })];
  const showResults = (answers: QuizAnswers) => {
    const words = session.hasExercise ? "On to the backward pass" : "Go on";
    const next = button(words, () => session.endQuiz(), {
      class: "tl-button tl-primary",
      "data-first-focus": "",
    });
    put(form);
    const items = quizResults(session.call.quiz, answers).map(result);
    put(results, h("ul", { class: "tl-results" }, ...items), next);
    return next;
  };
  if (session.quizAnswers) {
    showResults(session.quizAnswers);
  } else {
    put(
      form,
      questions(session, (answers) => {
        showResults(answers).focus({ preventScroll: true });
        session.answerQuiz(answers);
      }),
    );
  }
  return div("", form, results);
}

function questions(session: Session, onAnswered: (answers: QuizAnswers) => void): HTMLElement {
  const { nones, secondCall } = session.call.quiz;
  const sources = nones?.sources ?? [];
  const boxes = sources.map(() => h("input", { type: "checkbox" }));
  asOneStop(boxes, undefined, true);
  const works = radioGroup(secondCall?.prompt.replaceAll("`", "") ?? "", ["Yes", "No"]);
  (boxes[0] ?? works.inputs[0]).dataset.firstFocus = "";
  const { element, checkButton } = questionForm("What will the tape do?", () => {
    if (secondCall && works.chosen() < 0) {
      works.inputs[0].focus();
      return session.say({ tone: "note", text: "Choose Yes or No." });
    }
    onAnswered({ nones: boxes.map((box) => box.checked), secondCall: works.chosen() === 0 });
  });
  const labels = sources.map(({ name }, i) => h("label", { class: "tl-option" }, boxes[i], name));
  put(
    element,
    nones &&
      h(
        "fieldset",
        {},
        h("legend", { class: "tl-prompt" }, ...prose(nones.prompt)),
        div("tl-options", ...labels, h("span", { class: "tl-faint" }, "Tick any, or none.")),
      ),
    secondCall &&
      div("tl-second-call", div("tl-prompt", ...prose(secondCall.prompt)), works.element),
    div(
      "tl-choices",
      checkButton,
      button("Skip", () => session.endQuiz()),
    ),
  );
  return element;
}

function result({ isRight, fact, reason }: QuizResult): HTMLElement {
  return h(
    "li",
    { "data-tone": isRight ? "right" : "wrong" },
    h("b", {}, isRight ? "Right: " : "Missed: ", ...prose(fact), " "),
    ...prose(reason),
  );
}
