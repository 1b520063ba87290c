import { h } from "./dom";

/** A frame such as Colab's may be denied the clipboard, and still copy what is selected. */
export async function copy(text: string, pressed: HTMLElement): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const field = h("textarea", { class: "tl-offscreen" }, text);
    pressed.after(field);
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    pressed.focus();
    return isCopied;
  }
}
