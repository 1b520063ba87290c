/** The steps of one loop that were examined, as a group of buttons with one Tab stop. */
import { button, div, h } from "../dom";
import type { Model } from "../model";
import { asOneStop } from "../one-stop";
import { count, Steps } from "./steps";
import type { Loop } from "./types";

export function examinedSteps(model: Model, loop: Loop): HTMLElement | undefined {
  const { examined = [] } = loop;
  if (!examined.length) {
    return undefined;
  }
  const steps = new Steps(loop);
  const buttons = examined.map(([step, scene]) => {
    const name = steps.name(step);
    const about = { role: "radio", "aria-label": name, "data-tip": name };
    return button(count(step), () => model.set({ scene }), about);
  });
  const putTabStop = asOneStop(buttons, (next) => buttons[next].click(), true);
  const shown = h("span", { class: "tl-faint" });
  model.follow(["scene"], () => {
    const chosen = examined.findIndex(([, scene]) => scene === model.state.scene);
    buttons.forEach((one, i) => (one.ariaChecked = String(i === chosen)));
    putTabStop(Math.max(chosen, 0));
    const [step = 0] = examined[chosen] ?? [];
    const place = steps.epochAndBatch(step);
    shown.textContent = place && `${count(step)} is ${place}`;
  });
  const about = { role: "radiogroup", "aria-label": `Examined steps of ${loop.title}` };
  const group = h("div", { class: "tl-examined-steps", ...about }, ...buttons);
  return div("tl-examined", "Examined steps:", group, shown);
}
