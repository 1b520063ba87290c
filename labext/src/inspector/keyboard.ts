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
    if (focused && !(root.contains(focused) && focused.getClientRects().length)) {
      const panel = root.querySelector<HTMLElement>(".tl-panel:not([hidden])");
      (panel ?? root).focus({ preventScroll: true });
    }
  };
}

/** Give the buttons one Tab stop, and let the arrows move among them. */
export function oneTabStop(buttons: HTMLElement[], onMove?: (button: HTMLElement) => void): void {
  buttons.forEach((button, i) => {
    button.tabIndex = i ? -1 : 0;
    button.addEventListener("focus", () =>
      buttons.forEach((b) => (b.tabIndex = b === button ? 0 : -1)),
    );
    button.addEventListener("keydown", (event) => {
      const [before, after] = [i - 1, (i + 1) % buttons.length];
      const arrows = { ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after };
      const next = { ...arrows, Home: 0, End: -1 }[event.key];
      if (next !== undefined) {
        event.preventDefault();
        buttons.at(next)!.focus();
        onMove?.(buttons.at(next)!);
      }
    });
  });
}
