/** Small parts of sentences. */
import type { PracticeNode, Task } from "./types";

/** "a, b and c" */
export function listed(items: string[], last: "and" | "or" = "and"): string {
  const type = last === "and" ? "conjunction" : "disjunction";
  return new Intl.ListFormat("en-GB", { type }).format(items);
}

/** For `prose`. */
export function code(text: string): string {
  return `\`${text.replaceAll("`", "'")}\``;
}

/** What a task asks for. */
export function nameOf({ derivative }: PracticeNode, task: Task): string {
  if (task.kind === "shape") {
    return `shape of ${derivative}`;
  }
  return task.kind === "pieces" ? derivative : task.name;
}
