/** In VS Code an output's script cannot reach the kernel, so a hidden widget asks for it. */
import type { Question, Reply } from "./inspector/types";

export const NO_ANSWER: Reply = {
  refusal: "This needs the kernel that ran the cell. Run the cell again.",
};

type Ask = (question: Question) => Promise<Reply>;
type Call = CustomEvent<{ question: Question; reply?: Promise<Reply> }>;

const eventFor = (recording: string) => `tapelab:ask:${recording}`;

export function askThroughWidget(question: Question): Promise<Reply> {
  const call: Call = new CustomEvent(eventFor(question.live), { detail: { question } });
  window.dispatchEvent(call);
  return call.detail.reply ?? Promise.resolve(NO_ANSWER);
}

/** Returns how to stop. */
export function answerFor(recording: string, ask: Ask): () => void {
  const listener = (event: Event) => {
    const { detail } = event as Call;
    detail.reply ??= ask(detail.question);
  };
  window.addEventListener(eventFor(recording), listener);
  return () => window.removeEventListener(eventFor(recording), listener);
}
