/** The gradient flow: a row for each layer, from the loss to the input. */
import { button, div, h, put, table } from "../dom";
import { figure, unpack } from "../format";
import type { Model } from "../model";
import { asOneStop } from "../one-stop";
import { hasTraining } from "../overview";
import { linePlot } from "../plots/line-plot";
import type { Cell, Figures, Flow, FlowLayer } from "../types";
import { count } from "./steps";

const NO_MODEL = "There is no gradient flow to show: it takes two layers, or a recurrent one.";
const HEADS = ["from the loss to the input", "", "gradient norm", "dead units", "update / weight"];
const MOST_TICKS = 6;

export function flowSection(model: Model): HTMLElement {
  const panel = div("tl-flow-tab");
  model.follow(["scene"], () => {
    const { flow } = model.scene;
    const isExpected = model.view.tab === "flow" || !hasTraining(model.view);
    put(panel, ...(flow ? drawFlow(model, flow) : [isExpected && div("tl-caption", NO_MODEL)]));
  });
  return panel;
}

function drawFlow(model: Model, flow: Flow): (HTMLElement | false | undefined)[] {
  const { rounds, layers, layersLeftOut, throughTime } = flow;
  const scale = new LogScale(layers.flatMap((layer) => layer.gradient));
  const rows = layers.map((layer) => drawLayer(model, flow, layer, scale));
  if (layersLeftOut) {
    const words = `${layersLeftOut} layers are left out.`;
    rows.splice(rows.length / 2, 0, h("tr", {}, h("td", { colspan: 5, class: "tl-faint" }, words)));
  }
  const grid = table("tl-flow", HEADS, rows);
  grid.querySelector("th:nth-child(2)")!.append(scale.axis());
  asOneStop([...grid.querySelectorAll("button")]);
  const [first, shown, other] = [0, flow.shown, compared(flow)].map((i) => count(rounds[i]));
  const others = rounds.filter((_, i) => i !== flow.shown).map(count);
  const rings = `step${others.length > 1 ? "s" : ""} ${new Intl.ListFormat("en-GB").format(others)}`;
  const caption =
    "Each bar is the gradient of a layer's weights, on a log scale." +
    (rounds.length > 1
      ? ` The bars show step ${shown}, and the rings ${rings}.` +
        ` Each pair of numbers is for step ${first} and step ${other}.`
      : "");
  const plot =
    throughTime &&
    linePlot(
      `Gradient through time${rounds.length > 1 ? `, step ${count(rounds.at(-1)!)}` : ""}`,
      "iterations back",
      { title: "norm", scale: "auto" },
      unpack(throughTime.steps).map(Number),
      unpack(throughTime.sizes),
    );
  const title = hasTraining(model.view) && div("tl-plot-title", titleOf(model));
  return [title, ...(layers.length ? [grid, div("tl-caption", caption)] : []), plot];
}

function titleOf({ view: { loops }, state }: Model): string {
  const own = loops.find(({ examined }) => examined?.some(([, scene]) => scene === state.scene));
  return own && loops.length > 1 ? `Gradient flow of ${own.title}` : "Gradient flow";
}

/** The position of the step that is set beside the first: the one shown, or else the last. */
function compared({ rounds, shown }: Flow): number {
  return shown || rounds.length - 1;
}

function drawLayer(model: Model, flow: Flow, layer: FlowLayer, scale: LogScale): HTMLElement {
  const show = () => model.showLine(layer.at);
  const name = button(layer.name, show, { class: "tl-link", title: model.lineOf(layer.at) });
  const percent = (share: Cell) => `${Math.round(100 * Number(share))}%`;
  return h(
    "tr",
    { "data-name": layer.name },
    h("th", { scope: "row" }, name),
    h("td", { class: "tl-flow-bars" }, bars(flow, layer.gradient, scale)),
    trend(flow, layer.gradient, (x) => figure(x, 3), "", "None"),
    trend(flow, layer.dead, percent, layer.saturates ? " saturated" : ""),
    trend(flow, layer.update, (x) => figure(x, 2)),
  );
}

function bars({ rounds, shown }: Flow, sizes: Figures, scale: LogScale): HTMLElement {
  const marks = sizes.map((size, i) => {
    const isShown = i === shown;
    const mark = h("span", {
      class: isShown ? "tl-flow-bar" : "tl-flow-ring",
      "data-tip": `step ${rounds[i]}: ${size === null ? "None" : figure(size)}`,
    });
    mark.style[isShown ? "width" : "left"] = scale.at(Number(size));
    return typeof size === "number" && size > 0 ? mark : null;
  });
  const rings = marks.filter((_, i) => i !== shown);
  return div("tl-flow-track", ...scale.lines(), marks[shown], ...rings);
}

/** Two steps' figures. Pointing at it gives them all. */
function trend(
  flow: Flow,
  figures: Figures,
  write: (x: Cell) => string,
  unit = "",
  otherwise = "–",
): HTMLElement {
  const texts = figures.map((x) => (x === null ? otherwise : write(x)));
  if (figures.every((x) => x === null)) {
    return h("td", { class: "tl-faint" }, otherwise);
  }
  const ends = texts.length > 1 ? `${texts[0]} → ${texts[compared(flow)]}` : texts[0];
  const tip = texts.map((text, i) => `step ${flow.rounds[i]}: ${text}`).join(", ");
  return h("td", { "data-tip": tip }, ends + unit);
}

/** From a power of ten below the smallest size to one above the largest. */
class LogScale {
  private powers: number[];

  constructor(figures: Figures) {
    const logs = figures.flatMap((x) => (typeof x === "number" && x > 0 ? [Math.log10(x)] : []));
    const low = logs.length ? Math.floor(Math.min(...logs) - 0.2) : -1;
    const high = logs.length ? Math.ceil(Math.max(...logs)) : 0;
    const stride = Math.ceil((high - low) / (MOST_TICKS - 1));
    const length = Math.ceil((high - low) / stride) + 1;
    this.powers = Array.from({ length }, (_, i) => low + i * stride);
  }

  at(size: number): string {
    const [low, high] = [this.powers[0], this.powers[this.powers.length - 1]];
    return `${(100 * (Math.log10(size) - low)) / (high - low)}%`;
  }

  lines(): HTMLElement[] {
    return this.ticks("tl-flow-line", () => "");
  }

  axis(): HTMLElement {
    const write = (power: number) => (Math.abs(power) < 4 ? figure(10 ** power) : `1e${power}`);
    return div("tl-flow-track", ...this.ticks("tl-flow-tick", write));
  }

  private ticks(className: string, write: (power: number) => string): HTMLElement[] {
    return this.powers.map((power) => {
      const tick = h("span", { class: className }, write(power));
      tick.style.left = this.at(10 ** power);
      return tick;
    });
  }
}
