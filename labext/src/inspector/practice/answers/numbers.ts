/** A tensor as it is typed or expected. */
import { figure, product, shapeText } from "../../format";

export interface Numbers {
  shape: number[];
  /** With the last axis changing fastest. */
  values: number[];
}

/** null is TensorFlow's None. */
export type Answer = Numbers | null;

/** Its message is for the student. */
export class Unreadable extends Error {}

export function scalar(value: number): Numbers {
  return { shape: [], values: [value] };
}

export function isSameShape(a: number[], b: number[]): boolean {
  return a.join() === b.join();
}

/** Nobody need type the brackets around a single number. */
export function fitsShape(a: number[], b: number[]): boolean {
  return isSameShape(a, b) || (product(a) === 1 && product(b) === 1);
}

export function stack(items: Numbers[]): Numbers {
  if (items.some((item) => !isSameShape(item.shape, items[0].shape))) {
    throw new Unreadable("The rows are not all of one length.");
  }
  return { shape: [items.length, ...items[0].shape], values: items.flatMap((item) => item.values) };
}

/** Element by element, or one number with every element. */
export function combine(a: Numbers, b: Numbers, op: (a: number, b: number) => number): Numbers {
  if (a.shape.length && b.shape.length && !isSameShape(a.shape, b.shape)) {
    const shapes = `${shapeText(a.shape)} and ${shapeText(b.shape)}`;
    throw new Unreadable(`Shapes ${shapes} do not pair up. Type the result's own numbers.`);
  }
  const { shape, values } = a.shape.length ? a : b;
  const at = (numbers: Numbers, i: number) => numbers.values[numbers.shape.length ? i : 0];
  return { shape, values: values.map((_, i) => op(at(a, i), at(b, i))) };
}

export function total({ values }: Numbers): number {
  return values.reduce((a, b) => a + b, 0);
}

export function dot(a: Numbers, b: Numbers): Numbers {
  if (a.shape.length !== 1 || b.shape.length !== 1) {
    throw new Unreadable("Here @ takes two lists of numbers. Multiply matrices out yourself.");
  }
  return scalar(total(combine(a, b, (x, y) => x * y)));
}

/** As it could be typed. */
export function answerText(answer: Answer): string {
  if (!answer) {
    return "None";
  }
  const [length, ...shape] = answer.shape;
  if (length === undefined) {
    return figure(answer.values[0]).replace("Infinity", "inf");
  }
  const size = product(shape);
  const row = (i: number) => ({ shape, values: answer.values.slice(i * size, (i + 1) * size) });
  return `[${Array.from({ length }, (_, i) => answerText(row(i))).join(", ")}]`;
}
