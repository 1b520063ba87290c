/** Going through the forward pass and then the backward pass, a value at a time. */
import { div, h, iconButton, put, withShortcut } from "../dom";
import type { Model } from "../model";

const [PLAY, PAUSE] = ["M4 2l10 6-10 6z", "M3 2h4v12H3zM9 2h4v12H9z"];
const [FIRST, LAST] = ["M3 3h2v10H3zM13 3v10L6 8z", "M11 3h2v10h-2zM3 3v10l7-5z"];
const [LEFT, RIGHT] = [
  "M11 2l1.5 1.5L8 8l4.5 4.5L11 14 5 8z",
  "M5 2L3.5 3.5 8 8l-4.5 4.5L5 14l6-6z",
];
const PACE = 1400;

export class Stepper {
  readonly controls: HTMLElement;
  /** Called when the reader goes to another stage. */
  onStep = () => {};
  private timer: number | undefined;
  private playButton = iconButton("Play", PLAY, () => (this.timer ? this.pause() : this.play()));

  constructor(private model: Model) {
    const slider = h("input", { type: "range", min: 0, step: 1, "aria-label": "Stage" });
    const counter = h("span", { class: "tl-counter" });
    slider.addEventListener("input", () => this.jump(slider.valueAsNumber));
    this.controls = div(
      "tl-stepper",
      withShortcut(
        "Home",
        iconButton("First stage", FIRST, () => this.jump(0)),
      ),
      withShortcut(
        "←",
        iconButton("Previous stage", LEFT, () => this.by(-1)),
      ),
      this.playButton,
      withShortcut(
        "→",
        iconButton("Next stage", RIGHT, () => this.by(1)),
      ),
      withShortcut(
        "End",
        iconButton("Show the result", LAST, () => this.jump(this.count)),
      ),
      slider,
      counter,
    );
    model.follow(["scene", "step", "whatIf"], () => {
      const { step } = model;
      slider.max = String(this.count);
      slider.value = String(model.state.step ?? this.count);
      put(
        counter,
        step ? `Stage ${model.state.step! + 1} of ${this.count}` : `${this.count} stages`,
      );
      slider.ariaValueText = step ? counter.textContent : "The result";
    });
  }

  private get count(): number {
    return this.model.content.steps.length;
  }

  /** The finished picture lies after the last stage and before the first. */
  by(distance: number): void {
    this.pause();
    this.advance(distance);
    this.onStep();
  }

  jump(step: number): void {
    this.pause();
    this.show(step);
    this.onStep();
  }

  /** A presenter's remote sends Page Up and Page Down. */
  onKey(event: KeyboardEvent): void {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => this.by(-1),
      ArrowRight: () => this.by(1),
      PageUp: () => this.by(-1),
      PageDown: () => this.by(1),
      Home: () => this.jump(0),
      End: () => this.jump(this.count),
    };
    const isInAField = (event.target as Element).matches("input, select");
    if (event.key in actions && !isInAField && !event.altKey && !event.metaKey) {
      event.preventDefault();
      actions[event.key]();
    }
  }

  private advance(distance: number): void {
    const from = this.model.state.step ?? (distance > 0 ? -1 : this.count);
    this.show(Math.max(0, from + distance));
  }

  private show(step: number): void {
    this.model.set({
      step: step < this.count ? step : null,
      selected: null,
      traced: null,
      cited: null,
    });
  }

  private play(): void {
    this.setPlaying(
      window.setInterval(() => {
        this.advance(1);
        if (this.model.state.step === null || !this.controls.isConnected) {
          this.pause();
        }
      }, PACE),
    );
    this.advance(1);
    this.onStep();
  }

  private pause(): void {
    window.clearInterval(this.timer);
    this.setPlaying(undefined);
  }

  private setPlaying(timer: number | undefined): void {
    this.timer = timer;
    this.playButton.querySelector("path")?.setAttribute("d", timer ? PAUSE : PLAY);
    this.playButton.title = this.playButton.ariaLabel = timer ? "Pause" : "Play";
  }
}
