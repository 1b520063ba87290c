/** Keeping progress in the browser, under a key that is made from the exercises themselves. */
import type { Progress } from "./progress";

export interface QuizAnswers {
  nones: boolean[];
  secondCall: boolean;
}

export interface Saved {
  /** The student pressed Practice and has not left, so a reload must not show the answers. */
  isOpen: boolean;
  call: number;
  calls: { exercise: number; quiz?: QuizAnswers; progress: (Progress | null)[] }[];
}

const PREFIX = "tapelab-practice-1:";
/** The page's storage is small, and the notebook needs it too. */
const MOST_KEPT = 200;

export function keyOf(data: unknown): string {
  // Saving a notebook sorts the keys of its JSON.
  const sorted = (_: string, value: unknown) =>
    value?.constructor === Object
      ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))
      : value;
  const text = JSON.stringify(data, sorted);
  return PREFIX + [0x01000193, 0x5bd1e995].map((factor) => hash(text, factor)).join("-");
}

/** A page that is not served securely has no `crypto.subtle`. */
function hash(text: string, factor: number): string {
  let state = text.length;
  for (let i = 0; i < text.length; i++) {
    state = Math.imul(state ^ text.charCodeAt(i), factor);
    state ^= state >>> 15;
  }
  return (state >>> 0).toString(36);
}

export function load(key: string): Saved | null {
  try {
    const { saved } = JSON.parse(localStorage.getItem(key)!);
    return saved.calls[saved.call].progress ? saved : null;
  } catch {
    return null; // nothing is stored, or storage is refused
  }
}

/** False if storage is refused or full. */
export function store(key: string, saved: Saved): boolean {
  try {
    dropOldest();
    localStorage.setItem(key, JSON.stringify({ time: Date.now(), saved }));
    return true;
  } catch {
    return false;
  }
}

function dropOldest(): void {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  if (keys.length > MOST_KEPT) {
    const timeOf = (key: string) => Number(localStorage.getItem(key)!.match(/\d+/));
    const oldestFirst = keys.sort((a, b) => timeOf(a) - timeOf(b));
    oldestFirst.slice(0, -MOST_KEPT).forEach((key) => localStorage.removeItem(key));
  }
}
