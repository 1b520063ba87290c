/** The quiz's answers, marked. */
import type { QuizAnswers } from "./storage";
import type { TapeQuiz } from "./types";
import { code } from "./words";

export interface QuizResult {
  isRight: boolean;
  /** What really happens, as a sentence. */
  fact: string;
  reason: string;
}

export function quizResults({ nones, secondCall }: TapeQuiz, answers: QuizAnswers): QuizResult[] {
  const results = (nones?.sources ?? []).map(({ name, isNone, reason }, i) => ({
    isRight: answers.nones[i] === isNone,
    fact: `${code(name)} gets ${isNone ? "None" : "a gradient"}.`,
    reason,
  }));
  if (secondCall) {
    const { works, reason } = secondCall;
    const fact = `a second call ${works ? "works" : "fails"}.`;
    results.push({ isRight: answers.secondCall === works, fact, reason });
  }
  return results;
}
