/** A menu whose items each save a file, and the offline page. */
import { h } from "../dom";
import type { View } from "../types";

/** By the item's words. null saves nothing. */
export type Makers = Record<string, () => File | Promise<File | null>>;

export function fileMenu(makers: Makers): { menu: HTMLElement; options: HTMLOptionElement[] } {
  const options = Object.keys(makers).map((form) => h("option", {}, form));
  const menu = h(
    "select",
    { class: "tl-download", "aria-label": "Download" },
    h("option", { value: "", hidden: true }, "Download"),
    ...options,
  );
  menu.addEventListener("keydown", (event) => openRatherThanChoose(menu, event));
  menu.addEventListener("change", async () => {
    const form = menu.value;
    menu.value = "";
    const made = await makers[form]();
    if (made) {
      const href = URL.createObjectURL(made);
      h("a", { href, download: made.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }
  });
  return { menu, options };
}

/** In a closed list, an arrow or a letter would choose an item at once. */
function openRatherThanChoose(menu: HTMLSelectElement, event: KeyboardEvent): void {
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
  if (!isShortcut && /^(Arrow\w+|Page\w+|Home|End|\S)$/.test(event.key) && "showPicker" in menu) {
    event.preventDefault();
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      menu.showPicker();
    }
  }
}

/** It takes the theme of the element `inside`. */
export function offlinePage(page: string, view: View, inside: Element): string {
  const isDark = !!inside.closest('[data-jp-theme-light="false"]');
  const data = JSON.stringify({ ...view, opening: { ...view.opening, isDark } });
  // Inside a script element, only a "<" can end the data early.
  return page.replace("TAPELAB_DATA", () => data.replaceAll("<", "\\u003c"));
}
