/** A question that Enter or its button hands in. */
import { button, h } from "../../dom";

/** It is no `form`, because a sandboxed frame would refuse to submit one. */
export function questionForm(label: string, check: () => void) {
  const element = h("div", { role: "group", "aria-label": label.replaceAll("`", "") });
  element.addEventListener("keydown", (event) => {
    const isPlain = !event.shiftKey && !event.ctrlKey && !event.metaKey && !event.altKey;
    const isInField = event.target instanceof HTMLInputElement && !event.isComposing;
    if (event.key === "Enter" && isPlain && isInField) {
      // Or the same press would go on to the button that has the focus by then.
      event.preventDefault();
      check();
    }
  });
  return { element, checkButton: button("Check", check, { class: "tl-button tl-primary" }) };
}

/** Radio buttons with their labels. `chosen` is -1 until one is. */
export function radioGroup(label: string, choices: string[]) {
  // Several outputs share a page, and the radio buttons of a page share their names.
  const name = `tl-${Math.random()}`;
  const inputs = choices.map(() => h("input", { type: "radio", name }));
  const labels = choices.map((words, i) => h("label", { class: "tl-option" }, inputs[i], words));
  const element = h(
    "div",
    { class: "tl-options", role: "radiogroup", "aria-label": label },
    ...labels,
  );
  return { element, inputs, chosen: () => inputs.findIndex((input) => input.checked) };
}
