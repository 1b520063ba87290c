/** Shows the `data-tip` of whatever the pointer is over, at once. */
import { div, put } from "./dom";

export function tooltip(root: HTMLElement): HTMLElement {
  const tip = div("tl-tip");
  root.addEventListener("pointerleave", () => put(tip));
  root.addEventListener("click", () => put(tip));
  root.addEventListener("pointermove", (event) => {
    put(tip, (event.target as Element).getAttribute("data-tip"));
    const { left, top, width } = root.getBoundingClientRect();
    tip.style.left = `${Math.max(0, Math.min(event.clientX - left + 10, width - tip.offsetWidth))}px`;
    tip.style.top = `${event.clientY - top - 30}px`;
  });
  return tip;
}
