/** The live tapes, and the memory that each one holds. */
import { div, h, pill, prose, put } from "../inspector/dom";
import { byteCount } from "../inspector/format";
import { Section } from "./list";
import type { Tape } from "./types";

export class TapeList extends Section {
  show(tapes: Tape[]): void {
    put(this.list, ...tapes.map(tapeItem));
    this.setCount(tapes.length);
  }
}

function tapeItem({ name, state, persistent, bytes, heldBy }: Tape): HTMLElement {
  const isHoldingMemory = persistent && state === "ready" && bytes !== 0;
  const title = isHoldingMemory ? "A persistent tape holds this until it is deleted." : undefined;
  return h(
    "li",
    { class: "tl-live-tape", "data-tape": name, title },
    h("span", { class: "tl-var-name" }, name),
    " ",
    pill(state, "", { "data-state": state }),
    " ",
    persistent && pill("persistent", "", { "data-state": "persistent" }),
    " ",
    h("span", { class: "tl-figure" }, bytes === null ? "size unknown" : byteCount(bytes)),
    heldBy && div("tl-faint tl-held-by", ...prose(heldBy)),
  );
}
