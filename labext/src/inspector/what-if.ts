/** Asking the kernel about another target, or about other values of sources. */
import { button, div, h, prose, put } from "./dom";
import { figure, sliderRange } from "./format";
import type { Model } from "./model";
import { chart } from "./plots/chart";
import { line, point, tangent } from "./plots/marks";
import type { Reply, Value } from "./types";

interface Changes {
  target?: number;
  /** Sources and where they have been moved to, the latest last. */
  moves: [source: number, to: number][];
}

const NO_CHANGES: Changes = { moves: [] };

export class WhatIf {
  /** Says that the numbers on show are not those of the real run. */
  readonly banner = h("div", { class: "tl-banner", role: "status" });
  private plot = div("tl-what-if-plot");
  private changes = NO_CHANGES;
  private curve: { key: string; points: Reply["curve"] } = { key: "", points: undefined };
  private isAsking = false;

  constructor(private model: Model) {
    const words = h("span");
    const back = button("Back to the real run", () => {
      this.changes = NO_CHANGES;
      model.set({ whatIf: null, banner: "", selected: null, step: null });
    });
    put(this.banner, words, back);
    model.follow(["scene"], () => (this.changes = NO_CHANGES));
    model.follow(["banner"], () => {
      this.banner.hidden = !model.state.banner;
      put(words, ...prose(model.state.banner));
    });
  }

  get isPossible(): boolean {
    return !!this.model.host.ask && !!this.model.view.live;
  }

  retarget(target: number): void {
    void this.request({ ...this.changes, target });
  }

  slider(source: number, value: Value): HTMLElement {
    const [low, real, high] = value.slider!.map(Number);
    const label = `What if ${value.symbol} were`;
    const at = this.changes.moves.find(([moved]) => moved === source)?.[1] ?? real;
    const range = h("input", { type: "range", ...sliderRange(low, high), "aria-label": label });
    const typed = h("input", { type: "number", step: "any", "aria-label": `${value.symbol} =` });
    range.value = typed.value = String(Number(at.toPrecision(7)));
    const move = (from: HTMLInputElement, other: HTMLInputElement) => {
      if (Number.isFinite(from.valueAsNumber)) {
        other.value = from.value;
        const held = this.changes.moves.filter(([moved]) => moved !== source);
        void this.request({ ...this.changes, moves: [...held, [source, from.valueAsNumber]] });
      }
    };
    range.addEventListener("input", () => move(range, typed));
    typed.addEventListener("input", () => move(typed, range));
    if (this.changes.moves.at(-1)?.[0] !== source) {
      put(this.plot);
    }
    return div("tl-what-if", div("tl-typed", label, typed), range, this.plot);
  }

  /** One question at a time; while a slider moves, only its latest position is asked about next. */
  private async request(changes: Changes): Promise<void> {
    const { model } = this;
    this.changes = changes;
    if (this.isAsking) {
      return;
    }
    this.isAsking = true;
    const before = model.state.banner;
    const slow = setTimeout(() => model.set({ banner: `Waiting for the kernel… ${before}` }), 600);
    const { scene } = model.state;
    const [held, [source, to] = []] = [changes.moves.slice(0, -1), changes.moves.at(-1)];
    const [low = 0, , high = 0] = model.scene.content.values[source!]?.slider ?? [];
    // The curve reaches as far as a typed number does.
    const key = [scene, changes.target, source, held, (to! < low || to! > high) && to].join();
    const question = {
      scene,
      target: changes.target,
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
    if (this.changes === NO_CHANGES) {
      return model.set({ banner: "" });
    }
    if (scene === model.state.scene) {
      this.show(changes, reply);
      this.drawCurve(changes, reply, key === this.curve.key ? this.curve.points : undefined);
    }
    if (this.changes !== changes) {
      await this.request(this.changes);
    }
  }

  private show({ moves, target }: Changes, { content, refusal }: Reply): void {
    const { values } = this.model.scene.content;
    const clauses = moves.map(([source, to]) => `\`${values[source].symbol}\` is ${figure(to, 7)}`);
    if (target !== undefined) {
      clauses.push(`the target is \`${content?.target}\``);
    }
    const banner = refusal
      ? `${refusal} The numbers shown are those of the real run.`
      : `What if ${clauses.join(" and ")}. Your variables are untouched.`;
    this.model.set({ whatIf: content ?? null, banner, step: null });
  }

  private drawCurve(
    changes: Changes,
    { height, slope = null }: Reply,
    points: Reply["curve"],
  ): void {
    const { model } = this;
    const [source, x = 0] = changes.moves.at(-1) ?? [];
    if (points && source === model.state.selected) {
      const [xs, ys] = [points.map(([at]) => at), points.map(([, y]) => y)];
      const isKnown = typeof height === "number";
      const plot = chart({
        title: `${model.content.target}, and its tangent`,
        x: { title: model.scene.content.values[source].symbol },
        y: { title: "" },
        marks: [
          line(xs, ys),
          isKnown && typeof slope === "number" && tangent(x, height, slope),
          isKnown && point(x, height),
        ],
        height: 128,
      });
      put(this.plot, plot);
    }
  }
}
