/** Going between the inspector and practice. Only one of them is ever in the page. */
import { button, div, put } from "../../dom";
import type { Model } from "../../model";
import { Session } from "../session";
import { practiceScreen } from "./screen";

/** The document gets this when an output enters or leaves practice. */
export const PRACTICE_EVENT = "tapelab:practice";
const NO_PRACTICE =
  "An earlier tapelab saved this output, so it holds no exercise. Run the cell again to practise.";

/** `assemble` fills the root with the inspector, and finds a place for the Practice button. */
export function showEither(
  root: HTMLElement,
  model: Model,
  assemble: (practiceButton: HTMLElement) => void,
): void {
  const { view, host } = model;
  const practice = view.practice?.calls.length ? view.practice : null;
  const session = practice && new Session(practice, view, host);
  let inspector: Node[] = [];

  const showPractice = (session: Session) => {
    inspector = [...root.childNodes];
    const leave = () => {
      session.leave();
      put(root, ...inspector);
      if (!inspector.length) {
        assemble(practiceButton);
      }
      model.set({ scene: session.callNumber });
      practiceButton.focus();
      document.dispatchEvent(new Event(PRACTICE_EVENT));
    };
    put(root, practiceScreen(session, leave, model.onFault));
    document.dispatchEvent(new Event(PRACTICE_EVENT));
  };
  const enter = () => {
    if (session) {
      showPractice(session);
      void session.enter(model.state.scene);
    } else {
      practiceButton.parentElement!.after(refusal);
      put(refusal, NO_PRACTICE);
    }
  };
  const refusal = Object.assign(div("tl-hint"), { role: "alert" });
  const practiceButton = button("Practice", enter, {
    class: "tl-button tl-enter-practice",
    title: "Hide the gradients, and work them out yourself",
  });
  return session?.opens ? showPractice(session) : assemble(practiceButton);
}
