/** The view's optional `practice`. Notebooks keep it, so it is a stored format like the rest. */

import type { At, Packed, Picture, Tensor } from "../types";

/** Row by row, to seven digits. A lone number has the shape []. null is TensorFlow's None. */
export type Numbers = { shape: number[]; cells: Packed } | null;

/** What one usual mistake would give at a node, starting from the right upstream gradients. */
export interface Slip<Answer> {
  /** A key of `Practice.slipNames`. */
  kind: string;
  gives: Answer;
  /** Whole sentences, which do not give the answer away. */
  says: string;
  /** The positions, in the picture, of the arrows to light. */
  arrows: number[];
}

interface Asked<Answer> {
  /** Whole sentences. Here and in all sentences, code stands between backticks. */
  prompt: string;
  answer: Answer;
  /** The likeliest first. Two may give the same, but none gives exactly the answer. */
  slips: Slip<Answer>[];
  hints: [rule: string, withNumbers: string, answer: string];
}

/** The whole gradient, or for a large tensor one element of it. */
export interface NumbersTask extends Asked<Numbers> {
  kind: "gradient" | "element";
  /** What is asked for, such as ∂loss/∂w[1, 0]. */
  name: string;
  /** All the numbers that it takes, with names such as x[:, 1]. */
  given: [name: string, numbers: Numbers][];
  /** Where terms cancel: how far off each element may be from working with four digits. */
  slack?: Packed;
}

/** The shape of a large gradient, which may be None. */
export interface ShapeTask extends Asked<number[] | null> {
  kind: "shape";
}

/** Two of `pieces`, by position, are to stand on either side of `operator`, as in xᵀ @ g. */
export interface PiecesTask extends Asked<number[]> {
  kind: "pieces";
  pieces: string[];
  operator: string;
  /** Whether the other order is right too. The same then goes for the slips. */
  commutes: boolean;
}

export type Task = NumbersTask | ShapeTask | PiecesTask;

export interface PracticeNode {
  symbol: string;
  /** `y = x * x`, or as much of that as is known. */
  equation: string;
  at: At;
  tensor: Tensor;
  /** Its gradient's name, such as ∂loss/∂w. */
  derivative: string;
  /** To show once its tasks are done, or from the start if it has none. Absent for a constant. */
  gradient?: Tensor | null;
  /** The nodes whose tasks must be done first. */
  needs: number[];
  /** In order. None for a constant, or where the gradient is given. */
  tasks: Task[];
  /** Why its gradient is given, if it is. */
  whyGiven?: string;
  /** What each arrow out of it brings back, as short text. To show once it is done. */
  contributions?: [arrow: number, text: string][];
}

/** One backward pass to work through: that of a whole call, or of one layer. */
export interface Exercise {
  title: string;
  /** Whole sentences to show first, or "". */
  note: string;
  /** What stands before a gradient on a node, as `Content.gradientLabel` does. */
  gradientLabel: string;
  /** Nothing in it is folded, and it holds no gradient. Each node has a row free for one. */
  picture: Picture;
  /** One for each of the picture's nodes, in the same order. */
  nodes: PracticeNode[];
}

/** To be asked before any gradient is shown. */
export interface TapeQuiz {
  nones?: { prompt: string; sources: { name: string; isNone: boolean; reason: string }[] };
  secondCall?: { prompt: string; works: boolean; reason: string };
}

export interface CallPractice {
  /** The call, with no result in it. */
  title: string;
  /** Why the call cannot be practised, or only a layer at a time. Otherwise "". */
  limit: string;
  /** The whole call, or some layers to choose from, or none. */
  exercises: Exercise[];
  quiz: TapeQuiz;
}

export interface Practice {
  /** The inspector opens in practice, and shows no answer until the student leaves it. */
  opens: boolean;
  /** A kernel can give more: elements of large gradients, more layers and more calls. */
  isBrief?: boolean;
  /** One for each of the view's scenes. */
  calls: CallPractice[];
  /** For the summary, such as "the upstream gradient forgotten". */
  slipNames: Record<string, string>;
}

/** For the kernel. The reply is a `PracticeReply`. */
export interface PracticeQuestion {
  live: string;
  scene: number;
  exercise: number;
  practice: "whole" | "again" | "worksheet" | "key";
  /** The same seed gives the same numbers. A worksheet without one has the cell's own. */
  seed?: number;
}

export interface PracticeReply {
  refusal?: string;
  /** In place of a `Practice` that is brief. */
  whole?: Practice;
  /** The same nodes in the same order, with other numbers. */
  exercise?: Exercise;
  /** A whole HTML page, for print. */
  page?: string;
}
