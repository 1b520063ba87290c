/** The `--examine` option, as text. The kernel has the same rules in trace/training/requests.py. */
import { Refusal } from "../fixes/changes";

export const MOST_STEPS = 5;

export const wordsOf = (typed: string) => [...new Set(typed.split(/[\s,]+/).filter(Boolean))];

/** Throws a `Refusal` if the kernel would not take it. */
export function stepsIn(typed: string): string[] {
  const words = wordsOf(typed);
  if (!words.length || !words.every((word) => /^([1-9]\d*:)?[1-9]\d*$/.test(word))) {
    throw new Refusal("Click a curve, or type a step such as 120, or 3:17 for epoch 3, batch 17.");
  }
  if (words.length > MOST_STEPS) {
    throw new Refusal(`At most ${MOST_STEPS} steps can be asked for.`);
  }
  return words;
}

/** A `%%tape` line that asks for these steps, in place of any that it asked for. */
export function withSteps(line: string, steps: string[]): string {
  const [, options, comment] = /^(.*?)(\s*(?:#.*)?)$/.exec(line)!;
  const others = options.replace(/\s+(?:--|[–—]-?)examine(?:[\s,=]+[\d:]+)*,?/g, "");
  return `${others} --examine ${steps.join(" ")}${comment}`;
}
