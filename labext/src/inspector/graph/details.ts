/** Beside the picture: what there is to know about the selected node. */
import { button, div, h, iconButton, put } from "../dom";
import { shapeText } from "../format";
import { gradientView, tensorView } from "../heat";
import type { Model } from "../model";
import type { Value } from "../types";
import type { WhatIf } from "../what-if";

const ROLES = {
  source: "watched by the tape",
  constant: "not watched, so a constant to the tape",
  recorded: "recorded by the tape",
  unrecorded: "not recorded by the tape",
};
const CROSS = "M3 4l1-1 4 4 4-4 1 1-4 4 4 4-1 1-4-4-4 4-1-1 4-4z";

export function details(model: Model, whatIf: WhatIf): HTMLElement {
  const facts = div("tl-facts");
  const actions = div("tl-actions");
  const close = iconButton("Close the details", CROSS, () =>
    model.set({ selected: null, traced: null }),
  );
  const element = div("tl-details", close, facts, actions);
  model.follow(["scene", "step", "selected", "whatIf"], () => {
    const value = model.step ? undefined : model.content.values[model.state.selected!];
    element.hidden = !value;
    put(facts, ...(value ? describe(model, value) : []));
  });
  // Apart from the facts, so that a slider is not replaced while it is being dragged.
  model.follow(["scene", "selected"], () => {
    const { selected } = model.state;
    const value = whatIf.isPossible ? model.scene.content.values[selected!] : undefined;
    const canBeTarget =
      value?.tensor.dtype.startsWith("float") &&
      model.scene.method.startsWith("gradient") &&
      !model.scene.error;
    put(
      actions,
      value?.slider && whatIf.slider(selected!, value),
      canBeTarget && button("Make this the target", () => whatIf.retarget(selected!)),
    );
  });
  return element;
}

function describe(model: Model, value: Value): HTMLElement[] {
  const { tensor, gradient } = value;
  const about = [`${tensor.dtype} ${shapeText(tensor.shape)}`, value.op, model.lineOf(value.at)];
  return [
    div("tl-heading", value.equation),
    div("tl-caption", `${about.filter(Boolean).join(" · ")}; ${ROLES[value.role]}`),
    h(
      "dl",
      {},
      h("dt", {}, "value"),
      h("dd", {}, tensorView(tensor, 200)),
      gradient !== undefined && h("dt", { class: "tl-gradient" }, model.content.gradientLabel),
      gradient !== undefined && h("dd", {}, gradientView(gradient, 200)),
    ),
  ];
}
