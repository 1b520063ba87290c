/** The steps of one loop that were examined, as a group of buttons with one Tab stop. */
import { button, div, h } from "../dom";
import type { Model } from "../model";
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
  const shown = h("span", { class: "tl-faint" });
  model.follow(["scene"], () => {
    const chosen = examined.findIndex(([, scene]) => scene === model.state.scene);
    buttons.forEach((one, i) =>
      Object.assign(one, {
        ariaChecked: String(i === chosen),
        tabIndex: i === Math.max(chosen, 0) ? 0 : -1,
      }),
    );
    shown.textContent = chosen < 0 ? "" : steps.epochAndBatch(examined[chosen][0]);
  });
  const about = { role: "radiogroup", "aria-label": `Examined steps of ${loop.title}` };
  const group = h("div", { class: "tl-examined-steps", ...about }, ...buttons);
  group.addEventListener("keydown", (event) => {
    const at = buttons.indexOf(event.target as HTMLButtonElement);
    const [before, after] = [at + buttons.length - 1, at + 1].map((i) => i % buttons.length);
    const moves = { ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after };
    const next = { ...moves, Home: 0, End: buttons.length - 1 }[event.key];
    if (next !== undefined) {
      event.preventDefault();
      buttons[next].focus();
      buttons[next].click();
    }
  });
  return div("tl-examined", "Examined steps:", group, shown);
}
