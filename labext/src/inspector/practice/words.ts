/** Small parts of sentences. */

/** "a, b and c" */
export function listed(items: string[], last: "and" | "or" = "and"): string {
  const type = last === "and" ? "conjunction" : "disjunction";
  return new Intl.ListFormat("en-GB", { type }).format(items);
}

/** For `prose`. */
export function code(text: string): string {
  return `\`${text.replaceAll("`", "'")}\``;
}
