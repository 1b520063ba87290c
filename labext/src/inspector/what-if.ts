/** Asking the kernel about another target, or about other values of sources. */
import { button, div, h, prose, put } from "./dom";
import { figure } from "./format";
import type { Model } from "./model";
import { linePlot } from "./plot";
import type { Reply, Value } from "./types";

interface Wish {
  target?: number;
  /** Sources and where they have been moved to, the latest last. */
  moves: [source: number, to: number][];
}

const NO_WISH: Wish = { moves: [] };
const MOST_NOTCHES = 130;

export class WhatIf {
  /** Says that the numbers on show are not those of the real run. */
  readonly banner = h("div", { class: "tl-banner", role: "status" });
  private plot = div("tl-what-if-plot");
  private wish = NO_WISH;
  private curve: { key: string; points: Reply["curve"] } = { key: "", points: undefined };
  private isAsking = false;

  constructor(private model: Model) {
    const words = h("span");
    const back = button("Back to the real run", () => {
      this.wish = NO_WISH;
      model.set({ imagined: null, supposed: "", selected: null, step: null });
    });
    put(this.banner, words, back);
    model.follow(["scene"], () => (this.wish = NO_WISH));
    model.follow(["supposed"], () => {
      this.banner.hidden = !model.state.supposed;
      put(words, ...prose(model.state.supposed));
    });
  }

  get isPossible(): boolean {
    return !!this.model.host.ask && !!this.model.view.live;
  }

  retarget(target: number): void {
    void this.want({ ...this.wish, target });
  }

  slider(source: number, value: Value): HTMLElement {
    const [low, real, high] = value.slider!.map(Number);
    const label = `What if ${value.symbol} were`;
    const at = this.wish.moves.find(([moved]) => moved === source)?.[1] ?? real;
    const range = h("input", { type: "range", ...notches(low, high), "aria-label": label });
    const typed = h("input", { type: "number", step: "any", "aria-label": `${value.symbol} =` });
    range.value = typed.value = String(Number(at.toPrecision(7)));
    const move = (from: HTMLInputElement, other: HTMLInputElement) => {
      if (Number.isFinite(from.valueAsNumber)) {
        other.value = from.value;
        const held = this.wish.moves.filter(([moved]) => moved !== source);
        void this.want({ ...this.wish, moves: [...held, [source, from.valueAsNumber]] });
      }
    };
    range.addEventListener("input", () => move(range, typed));
    typed.addEventListener("input", () => move(typed, range));
    if (this.wish.moves.at(-1)?.[0] !== source) {
      put(this.plot);
    }
    return div("tl-what-if", div("tl-typed", label, typed), range, this.plot);
  }

  /** One question at a time; while a slider moves, only the latest wish is asked next. */
  private async want(wish: Wish): Promise<void> {
    const { model } = this;
    this.wish = wish;
    if (this.isAsking) {
      return;
    }
    this.isAsking = true;
    const before = model.state.supposed;
    const slow = setTimeout(
      () => model.set({ supposed: `Waiting for the kernel… ${before}` }),
      600,
    );
    const { scene } = model.state;
    const [held, [source, to] = []] = [wish.moves.slice(0, -1), wish.moves.at(-1)];
    const [low = 0, , high = 0] = model.scene.content.values[source!]?.slider ?? [];
    // The curve reaches as far as a typed number does.
    const key = [scene, wish.target, source, held, (to! < low || to! > high) && to].join();
    const question = {
      scene,
      target: wish.target,
      source,
      to,
      held,
      curve: key !== this.curve.key,
    };
    const reply = await model.host.ask!({ live: model.view.live!, ...question });
    clearTimeout(slow);
    this.isAsking = false;
    if (reply.curve) {
      this.curve = { key, points: reply.curve };
    }
    if (this.wish === NO_WISH) {
      return model.set({ supposed: "" });
    }
    if (scene === model.state.scene) {
      this.show(wish, reply);
      this.drawCurve(wish, reply, key === this.curve.key ? this.curve.points : undefined);
    }
    if (this.wish !== wish) {
      await this.want(this.wish);
    }
  }

  private show({ moves, target }: Wish, { content, refusal }: Reply): void {
    const { values } = this.model.scene.content;
    const clauses = moves.map(([source, to]) => `\`${values[source].symbol}\` is ${figure(to, 7)}`);
    if (target !== undefined) {
      clauses.push(`the target is \`${content?.target}\``);
    }
    const supposed = refusal
      ? `${refusal} The numbers shown are those of the real run.`
      : `What if ${clauses.join(" and ")}. Your variables are untouched.`;
    this.model.set({ imagined: content ?? null, supposed, step: null });
  }

  private drawCurve(wish: Wish, { height, slope = null }: Reply, points: Reply["curve"]): void {
    const { model } = this;
    const [source, x = 0] = wish.moves.at(-1) ?? [];
    if (points && source === model.state.selected) {
      const tangent = typeof height === "number" ? { x, y: height, slope } : undefined;
      const title = `${model.content.target}, and its tangent`;
      const options = { title, xLabel: model.scene.content.values[source].symbol, tangent };
      const [xs, ys] = [points.map(([at]) => at), points.map(([, y]) => y)];
      put(this.plot, linePlot(xs, ys, options));
    }
  }
}

/** A slider's stops are round numbers: multiples of 1 or 5 times a power of ten. */
function notches(low: number, high: number) {
  const finest = (high - low) / MOST_NOTCHES;
  const power = 10 ** Math.floor(Math.log10(finest));
  const step = [1, 5, 10].map((times) => times * power).find((size) => size >= finest)!;
  const tidy = (value: number) => Number(value.toPrecision(10));
  const [min, max] = [Math.ceil(tidy(low / step)), Math.floor(tidy(high / step))];
  return { min: tidy(min * step), max: tidy(max * step), step: tidy(step) };
}
