/** The results of the experiments in the view's JSON. */
import type { Cell, Packed } from "../types";

export interface LossAlongALine {
  axis: string;
  xs: Packed;
  losses: Packed;
  before: number;
  /** The position of the step that the run took. */
  taken: number;
  /** That of the bottom of the dip, if there is one elsewhere. */
  lowest: number | null;
}

export interface Histogram {
  axis: string;
  /** What the shares are shares of. */
  counted: string;
  edges: Packed;
  shares: [group: string, inEachBin: Packed][];
  band?: [label: string, low: Cell, high: Cell];
}

/** A length of 1 is that of the reference. */
export type Bar = [
  label: string,
  figure: string,
  length: Cell,
  role: "reference" | "own" | "other",
];

/** It has one of the three forms. */
export interface Experiment {
  title: string;
  caption: string;
  line?: LossAlongALine;
  histogram?: Histogram;
  bars?: Bar[];
}
