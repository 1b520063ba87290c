/** Asking for steps to be examined on the next run. */
import { copy } from "../clipboard";
import { h, prose, put } from "../dom";
import { Refusal } from "../fixes/changes";
import type { Model } from "../model";
import { MOST_STEPS, stepsIn, withSteps, wordsOf } from "./option";

export class Request {
  readonly element: HTMLElement;
  private field = h("input", { type: "text", placeholder: "click a curve", size: 14 });
  private submit = h("button", { type: "submit", class: "tl-button" });
  private status = h("div", { class: "tl-applied", role: "status" });

  /** `onChange` is called when other steps are wanted. */
  constructor(
    private model: Model,
    private onChange: () => void,
  ) {
    this.field.value = (model.view.examine ?? []).join(" ");
    this.field.addEventListener("input", () => this.changed());
    put(this.submit, model.host.editor ? "Add to the cell" : "Copy the option");
    const label = h("label", {}, "Examine on the next run: ", this.field);
    this.element = h("form", { class: "tl-request" }, label, this.submit, this.status);
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.send();
    });
  }

  /** The steps that are typed as plain numbers. */
  get steps(): number[] {
    return wordsOf(this.field.value).map(Number).filter(Number.isInteger);
  }

  /** Add a step, or take it out if it is there. The oldest makes room. */
  toggle(step: number): void {
    const words = wordsOf(this.field.value);
    const others = words.filter((word) => word !== String(step));
    const wanted = others.length < words.length ? others : [...words, step];
    this.field.value = wanted.slice(-MOST_STEPS).join(" ");
    this.changed();
  }

  private changed(): void {
    this.say("");
    this.onChange();
  }

  private async send(): Promise<void> {
    try {
      const steps = stepsIn(this.field.value);
      const option = `--examine ${steps.join(" ")}`;
      const magic = this.model.host.editor?.magicLine();
      if (magic) {
        magic.replace(withSteps(magic.text, steps));
        this.say(`The cell now has \`${option}\`. Run it again, from where the model is built.`);
      } else {
        const verb = (await copy(option, this.submit)) ? "Copied. Add" : "Add";
        this.say(
          `${verb} \`${option}\` to the \`%%tape\` line or to \`tapelab run\`, ` +
            `or give \`record\` the argument \`examine="${steps.join(" ")}"\`.`,
        );
      }
    } catch (error) {
      if (!(error instanceof Refusal)) {
        throw error;
      }
      this.say(error.message, true);
    }
  }

  private say(words: string, isRefusal = false): void {
    this.status.classList.toggle("tl-refused", isRefusal);
    put(this.status, ...prose(words));
  }
}
