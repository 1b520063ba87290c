/** The inspector's data for `h = x`, two rounds of `h = h * 2`, and the gradient of the last `h`. */
import { Model } from "../src/inspector/model";
import type { Content, GraphNode, Scene, Step, View } from "../src/inspector/types";

const step = (kind: Step["kind"], value: number, ...edges: Step["edges"] & {}): Step => ({
  kind,
  value,
  edges,
  at: [0, 3],
  equation: [`v${value}`, "4"],
});

export const content = {
  values: {
    0: { symbol: "x", equation: "x" },
    1: { symbol: "h₁", equation: "h₁ = h * 2", slot: 0, round: [1, 2] },
    2: { symbol: "h₂", equation: "h₂ = h * 2", slot: 0, round: [2, 2] },
  },
  steps: [
    step("forward", 0),
    step("forward", 1, [0, 1, 0]),
    step("forward", 2, [1, 2, 0]),
    step("seed", 2),
    step("backward", 1, [1, 2, 0]),
    step("backward", 0, [0, 1, 0]),
  ],
  members: [[[0], [1, 2]]],
} as unknown as Content;

export const loopNode = { title: "h = h * 2", value: 2, repeats: 2, holds: 0 } as GraphNode;

export function newModel(onFault: (error: unknown) => void = () => {}): Model {
  const scene = { content, pictures: [{ title: "Whole graph" }] } as Scene;
  const files = [
    { label: "", lines: [[3, "    h = h * 2"]] },
    { label: "cell [1]", lines: [] },
  ];
  const view = { tab: "gradients", selected: 0, scenes: [scene, scene], files } as View;
  return new Model(view, {}, onFault);
}
