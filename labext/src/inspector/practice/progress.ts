/** How far a student is with one exercise. It is plain data, so that it can be stored. */
import type { Exercise, Task } from "./types";

export interface TaskLog {
  /** For each wrong answer, the kind of slip, or "" if it matched none. */
  misses: string[];
  /** How many hints were given. The last of them is the answer. */
  hints: number;
  isDone: boolean;
}

export interface Progress {
  /** By node and task. */
  logs: TaskLog[][];
  /** The exercise with other numbers, in place of the cell's own. */
  again?: { seed: number; exercise: Exercise };
  /** The kinds of slip that were made with the numbers before these. */
  earlierSlips?: string[];
}

export interface Outcome {
  node: number;
  task: Task;
  log: TaskLog;
}

export function newProgress({ nodes }: Exercise): Progress {
  return {
    logs: nodes.map(({ tasks }) => tasks.map(() => ({ misses: [], hints: 0, isDone: false }))),
  };
}

export function isDone({ logs }: Progress, node: number): boolean {
  return logs[node].every((log) => log.isDone);
}

/** The nodes that must be done before this one, and are not. */
export function waitsFor(exercise: Exercise, progress: Progress, node: number): number[] {
  return exercise.nodes[node].needs.filter((other) => !isDone(progress, other));
}

/** The nodes that can be worked out now, the last of the forward pass first. */
export function readyNodes(exercise: Exercise, progress: Progress): number[] {
  return [...exercise.nodes.keys()]
    .filter((node) => !isDone(progress, node) && !waitsFor(exercise, progress, node).length)
    .reverse();
}

/** For every task, in the order of the backward pass. */
export function outcomes({ nodes }: Exercise, { logs }: Progress): Outcome[] {
  return nodes
    .map(({ tasks }, node) => tasks.map((task, i) => ({ node, task, log: logs[node][i] })))
    .reverse()
    .flat();
}

export function wasFirstTry({ misses, hints }: TaskLog): boolean {
  return !misses.length && !hints;
}

export function isTouched({ logs, again }: Progress): boolean {
  return !!again || logs.flat().some((log) => log.isDone || !wasFirstTry(log));
}

/** Each kind of slip with the node of each time that it was made, the most frequent first. */
export function slipsMade({ logs }: Progress): [kind: string, nodes: number[]][] {
  const made = new Map<string, number[]>();
  logs.forEach((tasks, node) => {
    for (const kind of tasks.flatMap((log) => log.misses).filter(Boolean)) {
      made.set(kind, [node, ...(made.get(kind) ?? [])]);
    }
  });
  return [...made].sort(([, a], [, b]) => b.length - a.length);
}
