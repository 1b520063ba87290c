/** How an exercise's nodes are joined. */
import type { Arrow } from "../types";
import type { Exercise } from "./types";

/** None if the picture could not be laid out. */
export function arrowsOf({ picture }: Exercise): Arrow[] {
  return "arrows" in picture ? picture.arrows : [];
}

/** The nodes that are computed from this one. */
export function usersOf(exercise: Exercise, node: number): number[] {
  const leaving = arrowsOf(exercise).filter(({ ends }) => ends[0] === node);
  return [...new Set(leaving.map(({ ends }) => ends[1]))];
}
