/** Reading an answer as people type it. What cannot be read throws `Unreadable`. */
import { product } from "../../format";
import { type Answer, fitsShape, type Numbers, Unreadable } from "./numbers";
import { parse } from "./parser";
import { normalise } from "./tokens";

export const LONGEST = 2000;
const NONE = /^none$/i;
const DECIMAL_COMMA = /(?<![\d.,])(\d+),(\d+)(?![\d.]|,\d)/g;
const THOUSANDS = /(?<![\d.,])[1-9]\d{0,2}(?:[, ']\d{3})+(?!\d)/;

/** `shape` is the right answer's. It only decides between readings, such as those of `1,5`. */
export function readAnswer(typed: string, shape: number[]): Answer {
  const text = lastPart(typed);
  if (NONE.test(text)) {
    return null;
  }
  if (/][.^]?T\b/.test(text)) {
    throw new Unreadable("Write the transposed numbers out.");
  }
  const isList = /[[;]/.test(text);
  const grouped = product(shape) === 1 && !isList && text.match(THOUSANDS)?.[0];
  if (grouped) {
    const [whole, decimal] = [grouped.replace(/\D/g, ""), grouped.replace(/\D/, ".")];
    const either = /^\d+,\d+$/.test(grouped) ? `${whole} or ${decimal}` : whole;
    throw new Unreadable(`Write ${grouped} as ${either}.`);
  }
  const spacings = isList || product(shape) > 1 ? [true, false] : [false];
  // Between two lists, a dot is a product of elements, or else the dot product.
  const spellings = [
    text,
    text.replace(DECIMAL_COMMA, "$1.$2"),
    text.replace(/]\s*\*\s*\[/g, "]@["),
  ];
  const attempts = spellings.flatMap((spelling) =>
    spacings.map((spacesSeparate) => attempt(spelling, spacesSeparate)),
  );
  const readings = attempts.filter((one): one is Numbers => !(one instanceof Unreadable));
  if (!readings.length) {
    throw attempts[0];
  }
  const fitting = readings.find((one) => fitsShape(one.shape, shape));
  if (!fitting && product(shape) > 1 && /sum|mean/i.test(text)) {
    throw new Unreadable("Here sum and mean give one number. Add up the rows or columns yourself.");
  }
  return fitting ?? readings[0];
}

/** `(2, 3)`, `2x3`, `[2 3]` or `3`. A scalar's is `()`. */
export function readShape(typed: string): number[] | null {
  const text = lastPart(typed).replace(/^[([]\s*(.*?)[\s,]*[)\]]$/, "$1");
  if (NONE.test(text)) {
    return null;
  }
  if (/^(scalar)?$/i.test(text)) {
    return [];
  }
  const sizes = text.split(/(?:[\s,;*x]|by)+/i).filter(Boolean);
  if (!sizes.length || !sizes.every((size) => /^\d{1,9}$/.test(size))) {
    throw new Unreadable("Write a shape as (2, 3) or 2x3, and a single number's as ().");
  }
  return sizes.map(Number);
}

/** Of `dz/dx = 2*3 = 6`, only the 6. */
function lastPart(typed: string): string {
  if (typed.length > LONGEST) {
    throw new Unreadable(`An answer has at most ${LONGEST} characters.`);
  }
  const text = normalise(typed).split(/[=≈~]/).at(-1)!.trim();
  if (!text) {
    throw new Unreadable("Type an answer first.");
  }
  return text;
}

function attempt(text: string, spacesSeparate: boolean): Numbers | Unreadable {
  try {
    return parse(text, spacesSeparate);
  } catch (error) {
    if (error instanceof Unreadable) {
      return error;
    }
    throw error;
  }
}
