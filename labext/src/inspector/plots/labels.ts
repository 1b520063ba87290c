/** Putting words on a chart where they cover neither each other nor a curve. */
import { svg } from "../dom";
import type { Box } from "../types";

export type Pixel = [x: number, y: number];
/** Where a label's middle line starts, is centred or ends. */
export type Place = [x: number, y: number, anchor: "start" | "middle" | "end"];

const LINE_HEIGHT = 14;

/** Generously: a chart is drawn before it is in the page, where its text could be measured. */
export const textWidth = (text: string) => 6.8 * text.length;

export class Labels {
  private taken: Box[] = [];

  /** `inked` are pixels along the curves, and `dots` the single points that have labels. */
  constructor(
    private room: Box,
    private inked: Pixel[],
    private dots: Pixel[],
  ) {}

  /** At the first of these places that is clear, or else the clearest. */
  put(text: string, places: Place[], colour: string, own?: Pixel): SVGTextElement {
    const boxes = places.map((place) => this.boxOf(text, place));
    const costs = boxes.map((box) => this.cost(box) + (own && this.misleads(box, own) ? 30 : 0));
    const best = costs.indexOf(Math.min(...costs));
    this.taken.push(boxes[best]);
    const [x, y, anchor] = places[best];
    const looks = { class: "tl-plot-label", "data-colour": colour, "text-anchor": anchor };
    return svg("text", { ...looks, x, y: y + 4 }, text);
  }

  private boxOf(text: string, [x, y, anchor]: Place): Box {
    const width = textWidth(text);
    const left = x - { start: 0, middle: width / 2, end: width }[anchor];
    return [left, y - LINE_HEIGHT / 2, width, LINE_HEIGHT];
  }

  /** Whether it would be taken for the label of another dot. */
  private misleads(box: Box, own: Pixel): boolean {
    return this.dots.some((dot) => distance(box, dot) < distance(box, own));
  }

  private cost(box: Box): number {
    const outside = Math.round(box[2] * box[3] - overlap(box, this.room));
    const covered = this.taken.reduce((sum, other) => sum + overlap(box, other), 0);
    const crossed = this.inked.filter(([x, y]) => overlap(box, [x - 2, y - 2, 4, 4])).length;
    return 2 * outside + covered + crossed;
  }
}

function distance([left, top, width, height]: Box, [x, y]: Pixel): number {
  const beyond = (at: number, from: number, size: number) =>
    Math.max(from - at, at - from - size, 0);
  return Math.hypot(beyond(x, left, width), beyond(y, top, height));
}

function overlap(a: Box, b: Box): number {
  const along = (i: 0 | 1) => Math.min(a[i] + a[i + 2], b[i] + b[i + 2]) - Math.max(a[i], b[i]);
  return Math.max(0, along(0)) * Math.max(0, along(1));
}

/** Pixels a few apart, on the straight line between two. */
export function pixelsBetween([x1, y1]: Pixel, [x2, y2]: Pixel): Pixel[] {
  const count = Math.min(200, Math.ceil(Math.hypot(x2 - x1, y2 - y1) / 6));
  return Array.from({ length: count }, (_, i) => [
    x1 + ((x2 - x1) * i) / count,
    y1 + ((y2 - y1) * i) / count,
  ]);
}
