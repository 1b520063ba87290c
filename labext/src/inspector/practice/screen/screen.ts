/** The practice screen: a header, and below it the quiz, or the graph and the question. */
import { div, h, prose, put } from "../../dom";
import { listing } from "../../graph/listing";
import { Model } from "../../model";
import { tooltip } from "../../tooltip";
import type { Change, Session } from "../session";
import { Header } from "./header";
import { PracticeGraph } from "./picture";
import { QuestionPane } from "./question";
import { quiz } from "./quiz";
import { workingNumbers } from "./working-numbers";

export function practiceScreen(
  session: Session,
  leave: () => void,
  onFault: (error: unknown) => void,
): HTMLElement {
  const screen = new Screen(session, leave, onFault);
  session.onChange = (change) => {
    try {
      screen.follow(change);
    } catch (error) {
      onFault(error);
    }
  };
  return screen.element;
}

class Screen {
  readonly element = h("div", { class: "tl-practice", role: "group", "aria-label": "Practice" });
  private body = div("");
  private side = div("tl-practice-side");
  private status = h("div", { class: "tl-feedback", role: "status" });
  private header: Header;
  private graph: PracticeGraph;
  private question: QuestionPane;
  private code: HTMLElement;

  constructor(
    private session: Session,
    leave: () => void,
    onFault: (error: unknown) => void,
  ) {
    this.header = new Header(session, leave);
    this.graph = new PracticeGraph(session);
    this.question = new QuestionPane(session, this.status);
    this.code = listing(new Model({ ...session.view, opening: {} }, {}, onFault));
    put(this.element, this.header.element, this.body, tooltip(this.element));
    this.draw("exercise");
  }

  /** After an action of the student's, and so never when the page opens. */
  follow(change: Change): void {
    const isInMenu = this.element.querySelector("select:focus");
    // The kernel may answer when the student has gone on to another cell.
    const hasFocus = this.element.closest(".tl-inspector:focus-within");
    const isElsewhere = !hasFocus && document.activeElement !== document.body;
    this.draw(change);
    if (!isElsewhere && !isInMenu) {
      if (change !== "feedback") {
        this.focus();
      }
      this.element.scrollIntoView({ block: "nearest" });
      this.status.scrollIntoView({ block: "nearest" });
    }
  }

  private focus(): void {
    const target = this.body.querySelector<HTMLElement>("[data-first-focus]");
    (target ?? this.header.leaveButton).focus({ preventScroll: true });
  }

  private draw(change: Change): void {
    const { session } = this;
    if (change === "exercise") {
      put(this.body, ...this.parts());
    }
    if (session.isInBackwardPass) {
      this.graph.draw(change);
      this.question.draw(change);
      put(this.side, workingNumbers(session) ?? this.code);
    }
    this.header.draw(change);
    this.drawFeedback();
  }

  private parts(): HTMLElement[] {
    const { session, status } = this;
    if (session.isInQuiz) {
      return [div("tl-practice-panes", div("tl-quiz", quiz(session), status), this.code)];
    }
    if (!session.hasExercise) {
      return [div("tl-practice-note", ...prose(session.call.limit))];
    }
    return [this.graph.element, div("tl-practice-panes", this.question.element, this.side)];
  }

  private drawFeedback(): void {
    const { tone = "", lead = "", text = "" } = this.session.feedback ?? {};
    this.status.dataset.tone = tone;
    put(this.status, lead && h("b", {}, lead, " "), ...prose(text));
  }
}
