/** Keeping progress in the browser, under a key that is made from the exercises themselves. */
import type { Progress } from "./progress";
import type { Practice } from "./types";

export interface QuizAnswers {
  nones: boolean[];
  secondCall: boolean;
}

export interface SavedCall {
  quiz?: QuizAnswers;
  /** The student has gone on from the quiz, or skipped it. */
  isPastQuiz?: boolean;
  exercise: number;
  /** By exercise. */
  progress: (Progress | null)[];
}

export interface Saved {
  /** The student pressed Practice and has not left, so a reload must not show the answers. */
  isOpen: boolean;
  /** The exercises in full, where the output holds brief ones and the kernel sent these. */
  whole?: Practice;
  call: number;
  calls: SavedCall[];
}

const PREFIX = "tapelab-practice-1:";
/** A site may store about five million characters, and the notebook needs some of them. */
const MOST_CHARACTERS = 2_000_000;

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
    localStorage.setItem(key, JSON.stringify({ time: Date.now(), saved }));
    dropOldest();
    return true;
  } catch {
    return false;
  }
}

function dropOldest(): void {
  const timeOf = (text: string) => Number(text.match(/\d+/));
  const newestFirst = Object.entries<string>(localStorage)
    .filter(([key]) => key.startsWith(PREFIX))
    .sort(([, a], [, b]) => timeOf(b) - timeOf(a));
  let size = 0;
  for (const [key, text] of newestFirst) {
    if (size > MOST_CHARACTERS) {
      localStorage.removeItem(key);
    }
    size += text.length;
  }
}
