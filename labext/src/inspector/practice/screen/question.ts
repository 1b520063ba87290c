/** Below the graph: the question with its hints, or the nodes to pick from, or the summary. */
import { button, div, h, prose, put } from "../../dom";
import { asOneStop } from "../../one-stop";
import type { Outcome, TaskLog } from "../progress";
import type { Change, Session } from "../session";
import { answerField } from "./fields";
import { questionForm } from "./form";
import { summary } from "./summary";

const HINT_BUTTON = ["Hint", "Hint with numbers", "Show the answer"];
const HINT_LEADS = ["The rule:", "At this node:"];

export class QuestionPane {
  readonly element = div("tl-question");
  private asked?: TaskLog;
  private above = div("");
  private below = div("");
  private hints = h("div", { class: "tl-hints", "aria-live": "polite" });
  private hintButton = button("", () => this.session.hint());

  constructor(
    private session: Session,
    private status: HTMLElement,
  ) {}

  draw(change: Change): void {
    const { session } = this;
    const { current } = session;
    // What is announced must stay in the page while the rest is replaced.
    if (change === "exercise") {
      put(this.element, this.above, this.status, this.hints, this.below);
    }
    // Picking the same node again must not wipe out what is typed.
    if (change === "exercise" || current?.log !== this.asked) {
      this.asked = current?.log;
      put(this.above, current && this.form(current));
      put(this.hints);
    }
    if (change !== "feedback") {
      const next = current ? [] : session.ready.length ? choices(session) : [summary(session)];
      put(this.below, ...next);
    }
    if (current) {
      this.addHints(current);
    }
  }

  private form(current: Outcome): HTMLElement {
    const field = answerField(this.session.exercise.nodes[current.node], current.task);
    const { element, checkButton } = questionForm(current.task.prompt, () => {
      field.focus();
      this.session.answer(field.typed());
    });
    put(
      element,
      div("tl-prompt", ...prose(current.task.prompt)),
      div("tl-answer-row", field.element, checkButton, this.hintButton, field.reading),
    );
    return element;
  }

  /** Only the new ones, so that a screen reader does not say the others again. */
  private addHints({ task, log }: Outcome): void {
    for (let i = this.hints.children.length; i < log.hints; i++) {
      this.hints.append(div("", h("b", {}, HINT_LEADS[i], " "), ...prose(task.hints[i])));
    }
    put(this.hintButton, HINT_BUTTON[log.hints]);
  }
}

function choices(session: Session): (HTMLElement | false)[] {
  const buttons = session.ready.map((node, i) =>
    button(session.exercise.nodes[node].derivative, () => session.pick(node), {
      class: "tl-button tl-choice",
      "data-first-focus": i ? undefined : "",
    }),
  );
  asOneStop(buttons, undefined, true);
  const isStart = session.progress.logs.flat().every((log) => !log.isDone);
  const words = isStart
    ? "Each “?” is a gradient for you to work out, going backwards. Pick one that can be found now:"
    : "Next:";
  const note = `${session.call.limit} ${session.exercise.note}`.trim();
  const group = {
    class: "tl-choices",
    role: "group",
    "aria-label": isStart ? `${note} ${words}` : words,
  };
  return [
    isStart && !!note && div("tl-practice-note", ...prose(note)),
    h("div", group, h("span", {}, words), ...buttons),
  ];
}
