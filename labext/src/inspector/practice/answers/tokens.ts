/** Typed text, cut into numbers, names and signs. */
import { Unreadable } from "./numbers";

export interface Token {
  text: string;
  isAfterSpace: boolean;
}

const SPELLINGS: [RegExp, string][] = [
  [/[−–—‐‑‒ー]/g, "-"],
  [/[×·⋅∙•∗⊙]/g, "*"],
  [/[÷⁄∕]/g, "/"],
  [/\*\*/g, "^"],
  [/、/g, ","],
  [/[。٫]/g, "."],
  [/(?<=[\d)])\s*x\s*(?=[\d(]|\.\d|-[\d.])/gi, "*"],
  [/(?<=\d)_(?=\d)/g, ""],
  [/\b(?:(?:np|numpy|tf|math|nn)\.)+/g, ""],
];
const TOKEN = /(\s*)((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[\p{L}_][\p{L}\d_]*|\S)/giu;

/** One spelling for each sign and digit. */
export function normalise(text: string): string {
  // Unicode's own normal form would turn 3² into 32, and 1½ into 11/2.
  const plain = text
    .replace(/[⁻⁰¹²³⁴-⁹]+/g, (power) => `^(${power})`)
    .replace(/(\d*)([¼-¾⅐-⅞])/g, (_, whole, part) => `(${whole || 0}+${part})`)
    .normalize("NFKC");
  return SPELLINGS.reduce((so, [from, to]) => so.replace(from, to), plain).trim();
}

export function tokenise(text: string): Token[] {
  return [...text.matchAll(TOKEN)].map(([, space, token]) => ({
    text: token,
    isAfterSpace: space !== "",
  }));
}

export function isNumber(text: string): boolean {
  return /^\.?\d/.test(text);
}

export function isName(text: string): boolean {
  return /^[\p{L}_√∞]/u.test(text);
}

export function unexpected(text: string): Unreadable {
  if (!text) {
    return new Unreadable("It ends too soon: a number or a closing bracket is missing.");
  }
  return new Unreadable(
    isNumber(text) ? `A sign or a comma is missing before ${text}.` : `“${text}” is out of place.`,
  );
}
