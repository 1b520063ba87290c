/** The view's JSON, version 1. docs/recording-format.md says what may change. */

import type { Experiment } from "./experiments/types";
import type { Practice, PracticeQuestion, PracticeReply } from "./practice/types";
import type { Loop } from "./training/types";

export type Cell = number | "NaN" | "inf" | "-inf";
/** Cells with spaces between them. */
export type Packed = string;
/** A file's position in `files`, and a line in it. */
export type At = [number, number] | null;
export type Box = [left: number, top: number, width: number, height: number];
export type Tab = "graph" | "gradients" | "persistence" | "training";

export interface Grid {
  columns: number;
  /** How many rows and columns one cell stands for. It holds the one farthest from zero. */
  steps: [number, number];
  limit: number;
  cells: Packed;
}

export interface Tensor {
  shape: number[];
  dtype: string;
  /** For a node: the numbers, or else the shape and the range. */
  lines: string[];
  text?: string;
  zero?: boolean;
  /** Of a gradient with several elements, as text. */
  norm?: string;
  grid?: Grid;
}

export interface Matrix {
  rowShape: number[];
  columnShape: number[];
  grid: Grid;
}

export interface Value {
  symbol: string;
  equation: string;
  role: "source" | "constant" | "recorded" | "unrecorded";
  op: string;
  at: At;
  tensor: Tensor;
  /** null is TensorFlow's None; absent where there is nothing to say. */
  gradient?: Tensor | null;
  slider?: [low: number, real: number, high: number];
  /** A source's, by which the sidebar knows it. */
  id?: number;
  /** Equal for the rounds of one operation. */
  slot?: number;
  round?: [which: number, of: number];
}

export interface Row {
  name: string;
  /** The layer that holds it, if it is a weight. */
  layer?: string;
  value: number | null;
  tensor: Tensor;
  gradient?: Tensor | null;
  matrix?: Matrix;
  elements?: Matrix;
  findings: number[];
  check?: [verdict: "agrees" | "differs" | "unchecked", text: string];
}

export interface Term {
  use: string;
  at: At;
  upstream: string;
  rule: string;
  result: string;
  broadcast: string;
}

export interface Step {
  kind: "forward" | "seed" | "backward";
  value: number;
  at: At;
  /** Parts to be joined by equals signs. */
  equation: string[];
  edges?: [parent: number, child: number, slot: number][];
  terms?: Term[];
  termsLeftOut?: number;
  /** What those add up to. */
  rest?: string;
  skipped?: number;
}

/** The part of a scene that a what-if replaces. */
export interface Content {
  target: string;
  targets: number[];
  gradientLabel: string;
  steps: Step[];
  rows: Row[];
  rowsLeftOut: number;
  values: Record<number, Value>;
  /** By picture and node. */
  members: number[][][];
  series: (Packed | null)[][];
  seriesRounds?: (Packed | null)[][];
  /** null for a picture that is not of layers. */
  summaries?: (Summary[] | null)[];
}

/** What a node says in a picture of layers. Any part may be empty. */
export type Summary = [kind: string, output: string, sizeOf: string, size: string];

export interface GraphNode {
  box: Box;
  title: string;
  role: Value["role"] | "outside";
  value: number;
  repeats: number;
  /** How many values it folds, if it is a box. */
  holds: number;
  opens: number | null;
  mark: string;
}

export interface Arrow {
  ends: [number, number];
  slot: number;
  style: "recorded" | "unrecorded" | "cut";
  /** A spline's points, x and y in turn, and last the arrow's tip. */
  path: Packed;
  label: string;
  labelAt: [number, number] | null;
}

export interface Frame {
  box: Box;
  title: string;
  loop: boolean;
  opens: number | null;
}

export interface LaidOut {
  title: string;
  dot: string;
  size: [number, number];
  nodes: GraphNode[];
  arrows: Arrow[];
  frames: Frame[];
}

export type Picture = LaidOut | { title: string; dot: string; problem: string };

/** An entry for each of the flow's rounds. null where there is nothing to say. */
export type Figures = (Cell | null)[];

export interface FlowLayer {
  name: string;
  at: At;
  /** `dead` is then the share of its outputs that are saturated. */
  saturates: boolean;
  gradient: Figures;
  dead: Figures;
  update: Figures;
}

export interface Flow {
  rounds: number[];
  /** The position among them of this scene's round. */
  shown: number;
  /** From the loss to the input. */
  layers: FlowLayer[];
  layersLeftOut: number;
  throughTime?: { steps: Packed; sizes: Packed };
}

export interface Scene {
  title: string;
  method: string;
  tape: number | null;
  hint: string;
  error: string;
  pictures: Picture[];
  content: Content;
  /** Where the output would be too large: the true `pictures` and `content`, by zlib and base64. */
  compressed?: string;
  /** Only for a model. */
  flow?: Flow;
}

/** Whole lines of a cell or a file, and those that take their place. */
export interface Change {
  /** A path, or a cell's name such as "cell [3]". */
  file: string;
  line: number;
  /** Never empty: an insertion has a neighbouring line on both sides of the change. */
  before: string[];
  after: string[];
  /** Where `before` stands more than once, which one is meant, from 0. */
  occurrence: [which: number, of: number];
}

export interface Curve {
  steps: Packed;
  loss: Packed;
}

export interface Verdict {
  status: "worked" | "did not help" | "untried";
  /** Whole sentences, with the figures. */
  reason: string;
  curves?: [without: Curve, withTheFix: Curve];
  /** Otherwise the heights of the two curves cannot be compared. */
  isSameLoss?: boolean;
}

/** One way to mend a finding. */
export interface Candidate {
  words: string;
  changes: Change[];
  /** The names of the cells to run once it is applied, in order. */
  runAgain?: string[];
  /** Only after a try. */
  verdict?: Verdict;
}

export interface Finding {
  kind: string;
  severity: "problem" | "note";
  /** The script's path or the cell that `line` is in. */
  file?: string | null;
  line: number | null;
  message: string;
  fix: string;
  scene: number | null;
  at: At;
  candidates?: Candidate[];
  /** A position in `loops`, and the step at which it was first seen. */
  begins?: [loop: number, step: number];
}

/** Something that was not seen, not examined or not finished. */
export interface Unseen {
  what: string;
  reason: string;
  advice: string;
}

export interface Call {
  code: string;
  /** The user's code did not make this call. */
  imagined: boolean;
  error: string;
  results: [name: string, gradient: string][];
  resultsLeftOut: number;
  bytes: number;
}

export interface Column {
  persistent: boolean;
  forward: number[];
  calls: Call[];
  afterDel: number;
}

export interface Comparison {
  name: string;
  persistent: boolean;
  note: string;
  columns: Column[];
}

export interface View {
  version: number;
  /** By which the kernel knows the recording, while it holds it. */
  live?: string;
  /** Only in a page of its own: how the inspector stood, or where the first finding is. */
  opening?: {
    trail?: number[];
    step?: number | null;
    round?: number | null;
    selected?: number | null;
    cited?: At;
    whatIf?: Content | null;
    banner?: string;
    isDark?: boolean;
  };
  /** "flow" is the Training tab, with the gradient flow first. */
  tab: Tab | "flow";
  findings: Finding[];
  /** The id of each cell that a candidate may name, or null if the kernel was not told it. */
  cells?: Record<string, string | null>;
  unseen?: Unseen[];
  /** For a training run with no findings, the checks that it passed. */
  checked?: string[];
  notices: string[];
  loops: Loop[];
  /** Those that a finding rests on come first. */
  experiments?: Experiment[];
  /** The steps that were asked for, such as "120" and "3:17". */
  examine?: string[];
  selected: number;
  scenes: Scene[];
  tapes: Comparison[];
  files: { label: string; lines: [number, string][] }[];
  practice?: Practice;
  /** Of the large gradients, for nbval. Nothing draws them. */
  fingerprints?: Record<string, number[]>;
}

export interface WhatIfQuestion {
  live: string;
  scene: number;
  target?: number;
  source?: number;
  to?: number;
  /** Sources that stay where they were moved before. */
  held?: [source: number, to: number][];
  curve?: boolean;
}

/** A try runs beside the kernel, which is asked now and then how far it is. */
export interface TryQuestion {
  live: string;
  finding: number;
  action: "start" | "poll" | "cancel";
}

export type Question = WhatIfQuestion | TryQuestion | PracticeQuestion;

export interface Reply extends PracticeReply {
  /** What a try is doing. Once it has ended, there are `candidates` instead. */
  progress?: string;
  candidates?: Candidate[];
  content?: Content;
  curve?: [number, number | null][];
  height?: number | null;
  slope?: number | null;
}

/** The notebook's cells. */
export interface Editor {
  /** Returns how to take it back. Either changes all the cells, or throws a `Refusal`. */
  apply(changes: Change[], cells: NonNullable<View["cells"]>): () => void;
  /** What the notebook now calls a cell, whose number changes each time that it runs. */
  nameOf(cell: string, cells: NonNullable<View["cells"]>): string;
  /** The `%%tape` line of the cell that has this output. `replace` may throw a `Refusal`. */
  magicLine(): { text: string; replace(text: string): void } | undefined;
}

/** What the page or widget around the inspector offers it. */
export interface Host {
  ask?: (question: Question) => Promise<Reply>;
  /** The offline page, for the download button. */
  page?: string;
  editor?: Editor;
  /** Keep these with the output, so that a saved notebook remembers what was tried. */
  save?: (findings: Finding[]) => void;
}
