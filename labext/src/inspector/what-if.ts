/** Asking the kernel about another target, or about another value of a source. */
import { button, div, h, prose, put } from "./dom";
import { figure } from "./format";
import type { Model } from "./model";
import { linePlot } from "./plot";
import type { Question, Reply, Value } from "./types";

type Wish = Pick<Question, "target" | "source" | "to">;

export class WhatIf {
  /** Says that the numbers on show are not those of the real run. */
  readonly banner = h("div", { class: "tl-banner", role: "status" });
  private plot = div("tl-what-if-plot");
  private wish: Wish = {};
  private curve: { key: string; points: Reply["curve"] } = { key: "", points: undefined };
  private isAsking = false;

  constructor(private model: Model) {
    model.follow(["scene"], () => {
      this.wish = {};
      put(this.banner);
    });
  }

  get isPossible(): boolean {
    return !!this.model.host.ask && !!this.model.view.live;
  }

  retarget(target: number): void {
    void this.want({ ...this.wish, target });
  }

  slider(source: number, value: Value): HTMLElement {
    const [low, real, high] = value.slider!;
    const label = `What if ${value.symbol} were`;
    const range = { min: low, max: high, step: (high - low) / 200 };
    const input = h("input", { type: "range", ...range, "aria-label": label });
    const shown = h("span", { class: "tl-numbers" });
    const set = (to: number) => {
      input.value = String(to);
      put(shown, figure(to));
    };
    set(this.wish.source === source ? this.wish.to! : real);
    input.addEventListener("input", () => {
      put(shown, figure(input.valueAsNumber));
      void this.want({ ...this.wish, source, to: input.valueAsNumber });
    });
    if (this.wish.source !== source) {
      put(this.plot);
    }
    return div("tl-what-if", h("label", {}, label, input, shown), this.plot);
  }

  /** One question at a time; while a slider moves, only the latest wish is asked next. */
  private async want(wish: Wish): Promise<void> {
    const { model } = this;
    this.wish = wish;
    if (this.isAsking) {
      return;
    }
    this.isAsking = true;
    const slow = setTimeout(() => this.say("Waiting for the kernel…"), 600);
    const { scene } = model.state;
    const key = [scene, wish.target, wish.source].join();
    const reply = await model.host.ask!({
      live: model.view.live!,
      scene,
      ...wish,
      curve: key !== this.curve.key,
    });
    clearTimeout(slow);
    this.isAsking = false;
    if (reply.curve) {
      this.curve = { key, points: reply.curve };
    }
    if (!Object.keys(this.wish).length) {
      return put(this.banner);
    }
    this.show(wish, reply, key === this.curve.key ? this.curve.points : undefined);
    if (this.wish !== wish) {
      await this.want(this.wish);
    }
  }

  private show(wish: Wish, reply: Reply, points: Reply["curve"]): void {
    const { model } = this;
    const { values } = model.scene.content;
    model.set({ imagined: reply.content ?? null, step: null });
    const moved =
      wish.source !== undefined && `\`${values[wish.source].symbol}\` is ${figure(wish.to!)}`;
    const aimed = wish.target !== undefined && `the target is \`${model.content.target}\``;
    const supposed = `What if ${[moved, aimed].filter(Boolean).join(" and ")}. Your variables are untouched.`;
    this.say(
      reply.refusal ? `${reply.refusal} The numbers shown are those of the real run.` : supposed,
    );
    if (points && wish.source !== undefined) {
      const { height, slope = null } = reply;
      const tangent = typeof height === "number" ? { x: wish.to!, y: height, slope } : undefined;
      const title = `${model.content.target}, and its tangent`;
      const options = { title, xLabel: values[wish.source].symbol, tangent };
      put(
        this.plot,
        linePlot(
          points.map(([x]) => x),
          points.map(([, y]) => y),
          options,
        ),
      );
    }
  }

  private say(text: string): void {
    const back = button("Back to the real run", () => {
      this.wish = {};
      put(this.banner);
      this.model.set({ imagined: null, selected: null, step: null });
    });
    put(this.banner, h("span", {}, ...prose(text)), back);
  }
}
