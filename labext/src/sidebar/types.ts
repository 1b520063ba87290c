/** What the kernel sends: see pyext/tapelab/jupyter/sidebar/summary.py. */
import type { Cell, Tensor } from "../inspector/types";

export interface Figure {
  text: string;
  norm: Cell;
  /** For the heat map. Most rows of a long list come without it until they are opened. */
  tensor: Tensor | null;
}

export type Point = [call: number, value: Cell, gradientNorm: Cell | null];
/** One compiled call that was measured: the value after it, and the norm of what it changed. */
export type Change = [call: number, value: Cell, size: Cell | null];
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
  valueBadge?: "NaN" | "inf";
  /** `layer` is empty for a weight of the model itself, and `kind` if the class is not known. */
  owner?: { model: string; layer: string; kind: string };
  /** A row has either `how` it came to be watched, or the `reason` that it was not. */
  how?: "trainable" | "watch";
  reason?: string;
  /** null is TensorFlow's None; absent if no tape has been asked. */
  gradient?: Figure | null;
  /** Its gradient is from a `--practice` cell, and so is left out. */
  inPractice?: boolean;
  /** The gradient is from before the value last changed, or from an earlier run. */
  old?: boolean;
  jacobian?: boolean;
  badge?: Badge | null;
  finding?: { message: string; fix: string; severity: "problem" | "note" };
  history?: Point[];
  /** If it was last trained in a compiled function, whose gradients cannot be seen. */
  compiled?: { unit: "step" | "call"; count: number; changes: Change[] };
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
