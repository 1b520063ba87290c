/** What the kernel sends: see pyext/tapelab/jupyter/sidebar/summary.py. */
import type { Cell, Tensor } from "../inspector/types";

export interface Figure {
  text: string;
  norm: Cell;
  /** For the heat map. Most rows of a long list come without it until they are opened. */
  tensor: Tensor | null;
}

export type Point = [call: number, value: Cell, gradientNorm: Cell | null];
export type Badge = "None" | "NaN" | "inf" | "zero";

export interface Row {
  id: number;
  name: string;
  named: boolean;
  shape: number[];
  dtype: string;
  /** The id of the cell that last watched it, or that last used it unwatched. */
  cell: string | null;
  value: Figure;
  /** A row has either `how` it came to be watched, or the `reason` that it was not. */
  how?: "trainable" | "watch";
  reason?: string;
  /** null is TensorFlow's None; absent if no tape has been asked. */
  gradient?: Figure | null;
  jacobian?: boolean;
  badge?: Badge | null;
  finding?: { message: string; fix: string; severity: "problem" | "note" };
  history?: Point[];
}

export interface Tape {
  name: string;
  state: "recording" | "paused" | "ready" | "used up";
  persistent: boolean;
  /** Null where the engine does not say. */
  bytes: number | null;
  /** For one that has no name, what keeps it alive. */
  heldBy?: string;
}

export type Update = { version: number } & (
  | { loaded: false }
  | { loaded: true; whole: boolean; rows: Row[]; gone: number[]; tapes: Tape[]; notices: string[] }
);
