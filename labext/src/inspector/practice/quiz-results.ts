/** The quiz's answers, marked. */
import type { QuizAnswers } from "./storage";
import type { TapeQuiz } from "./types";
import { code, listed } from "./words";

/** More sources that rightly were not ticked share one line. */
const MOST_PLAIN_LINES = 2;

export interface QuizResult {
  isRight: boolean;
  /** What really happens, as a sentence. */
  fact: string;
  reason: string;
}

export function quizResults({ nones, secondCall }: TapeQuiz, answers: QuizAnswers): QuizResult[] {
  const sources = (nones?.sources ?? []).map((source, i) => ({
    ...source,
    isRight: answers.nones[i] === source.isNone,
  }));
  const plain = sources.filter(({ isRight, isNone }) => isRight && !isNone);
  const together = plain.length > MOST_PLAIN_LINES ? plain : [];
  const results = sources
    .filter((source) => !together.includes(source))
    .map(({ name, isNone, isRight, reason }) => {
      return { isRight, fact: `${code(name)} gets ${isNone ? "None" : "a gradient"}.`, reason };
    });
  if (together.length) {
    const names = listed(together.map(({ name }) => code(name)));
    results.push({ isRight: true, fact: `${names} each get a gradient.`, reason: "" });
  }
  if (secondCall) {
    const { works, reason } = secondCall;
    const fact = `a second call ${works ? "works" : "fails"}.`;
    results.push({ isRight: answers.secondCall === works, fact, reason });
  }
  return results;
}
