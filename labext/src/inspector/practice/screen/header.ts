/** Above the exercise: which one it is, how far the student is, and the ways out of it. */
import { button, div, h, put } from "../../dom";
import { fileMenu, type Makers, offlinePage } from "../../download/files";
import type { View } from "../../types";
import { outcomes } from "../progress";
import type { Change, Session } from "../session";

export class Header {
  readonly element: HTMLElement;
  readonly leaveButton: HTMLElement;
  private calls = h("select", { class: "tl-picker", "aria-label": "Tape and call" });
  private layers = h("select", { class: "tl-picker", "aria-label": "Layer" });
  private counter = h("span", { class: "tl-counter" });
  private download: HTMLElement;

  constructor(
    private session: Session,
    leave: () => void,
  ) {
    const { calls, layers } = this;
    const titles = session.practice.calls.map(({ title }) => title);
    put(calls, ...options(titles));
    calls.addEventListener("change", () => session.chooseCall(calls.selectedIndex));
    layers.addEventListener("change", () => session.chooseExercise(layers.selectedIndex));
    this.download = fileMenu(this.makers()).menu;
    this.leaveButton = button("Leave practice", leave, { title: "Show all the gradients" });
    const startOver = button("Start over", () => session.startOver());
    this.element = div(
      "tl-practice-header",
      h("b", {}, "Practice"),
      titles.length > 1 ? calls : div("tl-only-scene", titles[0]),
      layers,
      this.counter,
      div("tl-practice-tools", this.download, startOver, this.leaveButton),
    );
  }

  draw(change: Change): void {
    const { session, layers } = this;
    const isInPass = session.isInBackwardPass;
    if (change === "exercise") {
      this.calls.selectedIndex = session.callNumber;
      put(layers, ...options(session.call.exercises.map(({ title }) => title)));
      layers.selectedIndex = session.exerciseNumber;
      layers.hidden = !isInPass || !session.call.limit;
      this.download.hidden = !session.hasExercise || !(session.host.page || session.hasKernel);
    }
    const logs = isInPass ? outcomes(session.exercise, session.progress).map(({ log }) => log) : [];
    const count = `${logs.filter((log) => log.isDone).length} of ${logs.length} done`;
    put(
      this.counter,
      logs.length > 0 && count,
      !session.isStored && isInPass && " (a reload loses it)",
    );
  }

  private makers(): Makers {
    const { session } = this;
    const { page } = session.host;
    const file = (html: string, name: string) =>
      new File([html], `${name}.html`, { type: "text/html" });
    const forPrint = async (form: "worksheet" | "key", name: string) => {
      const reply = await session.ask(form, session.progress.again?.seed);
      return reply.page ? file(reply.page, name) : null;
    };
    return {
      ...(page && {
        "Exercise, as one HTML file": () =>
          file(offlinePage(page, handout(session), this.element), "practice"),
      }),
      ...(session.hasKernel && {
        "Worksheet, for print": () => forPrint("worksheet", "worksheet"),
        "Answer key, for print": () => forPrint("key", "answer-key"),
      }),
    };
  }
}

function options(titles: string[]): HTMLElement[] {
  return titles.map((title) => h("option", {}, title));
}

/** It opens on the exercise that is on screen. Progress is no part of the data. */
function handout({ view, practice, call, callNumber, exercise, exerciseNumber }: Session): View {
  const exercises = [exercise, ...call.exercises.toSpliced(exerciseNumber, 1)];
  const calls = practice.calls.with(callNumber, { ...call, exercises });
  return { ...view, selected: callNumber, practice: { ...practice, opens: true, calls } };
}
