/** What there is to know about the selected node. */
import { button, div, h, put } from "./dom";
import { shapeText, unpack } from "./format";
import { tensorView } from "./heat";
import type { Model } from "./model";
import { linePlot } from "./plot";
import type { Tensor, Value } from "./types";
import type { WhatIf } from "./what-if";

const ROLES = {
  source: "watched by the tape",
  constant: "not watched, so a constant to the tape",
  recorded: "recorded by the tape",
  unrecorded: "not recorded by the tape",
};

export function details(model: Model, whatIf: WhatIf): HTMLElement {
  const facts = div("tl-facts");
  const actions = div("tl-actions");
  const shown = () => model.step?.value ?? model.state.selected;
  model.follow(["scene", "trail", "step", "selected", "imagined"], () => {
    const value = model.content.values[shown()!];
    put(facts, ...(value ? describe(model, value) : []), roundsPlot(model, shown()));
  });
  // Apart from the facts, so that a slider is not replaced while it is being dragged.
  model.follow(["scene", "step", "selected"], () => {
    const { selected } = model.state;
    const value = model.step ? undefined : model.scene.content.values[selected!];
    const advice = model.scene.method.includes("jacobian")
      ? "The Jacobian is in the Gradients tab."
      : "Click a node for its details. The arrow keys step through both passes.";
    const canBeTarget =
      value?.tensor.dtype.startsWith("float") &&
      model.scene.method.startsWith("gradient") &&
      !model.scene.error;
    put(
      actions,
      !value && !model.step && div("tl-caption", advice),
      whatIf.isPossible && value?.slider && whatIf.slider(selected!, value),
      whatIf.isPossible &&
        canBeTarget &&
        button("Make this the target", () => whatIf.retarget(selected!)),
    );
  });
  return div("tl-details", facts, actions);
}

function describe(model: Model, value: Value): (HTMLElement | false)[] {
  const { tensor, gradient } = value;
  const about = [`${tensor.dtype} ${shapeText(tensor.shape)}`, value.op, model.lineOf(value.at)];
  const isComing = model.step?.kind === "forward";
  return [
    div("tl-heading", value.equation),
    div("tl-caption", `${about.filter(Boolean).join(" · ")}; ${ROLES[value.role]}`),
    h(
      "dl",
      {},
      h("dt", {}, "value"),
      h("dd", {}, tensorView(tensor, 200)),
      ...(gradient === undefined || isComing
        ? []
        : [
            h("dt", { class: "tl-gradient" }, model.content.gradientLabel),
            h("dd", {}, gradientView(gradient, 200)),
          ]),
    ),
  ];
}

/** None, zero and other numbers, each with a look of its own. */
export function gradientView(gradient: Tensor | null, room: number): HTMLElement {
  if (gradient === null) {
    return h("span", { class: "tl-pill tl-none" }, "None");
  }
  if (gradient.zero) {
    return div(
      "tl-gradient",
      h("span", { class: "tl-numbers" }, gradient.text ?? "0"),
      " ",
      h("span", { class: "tl-pill" }, gradient.shape.length ? "all zero" : "zero"),
    );
  }
  return div("tl-gradient", tensorView(gradient, room));
}

/** For a folded loop, the size of the gradient in each round: this node's, or the last one's. */
function roundsPlot(model: Model, value: number | null): HTMLElement | null {
  const series = model.content.series[model.pictureNumber];
  const i = value === null ? series.findLastIndex(Boolean) : model.nodeOf(value);
  const [sizes, node] = [series[i] && unpack(series[i]), model.laidOut?.nodes[i]];
  if (!sizes || !node) {
    return null;
  }
  const rounds = sizes.map((_, k) => 1 + Math.round((k * (node.repeats - 1)) / (sizes.length - 1)));
  const title = `Size of the gradient at ${node.title.split(" = ")[0]}`;
  return linePlot(rounds, sizes, { title, xLabel: "round", mayBeLog: true });
}
