/** While the inspector has the focus it keeps it, and its keys are not the notebook's. */
import type { Model } from "./model";

export function captureKeyboard(root: HTMLElement, model: Model): void {
  root.tabIndex = -1;
  root.addEventListener("keydown", (event) => {
    // In a notebook, a bare letter can cut or delete the cell. Saving and running still work.
    const runsTheCell = event.key === "Enter" && (event.shiftKey || event.altKey);
    if (!event.ctrlKey && !event.metaKey && !runsTheCell && event.key !== "Escape") {
      event.stopPropagation();
    }
  });
  model.aroundRedrawing = (redraw) => {
    const focused = root.querySelector<HTMLElement>(":focus");
    redraw();
    if (focused && !root.querySelector(":focus")?.getClientRects().length) {
      const panel = root.querySelector<HTMLElement>(".tl-panel:not([hidden])");
      (panel ?? root).focus({ preventScroll: true });
    }
  };
}
