/** Below the picture: a stage's equation and its terms, or else a key to the picture. */
import { div, h, put, table } from "../dom";
import { unpack } from "../format";
import type { Model } from "../model";
import { linePlot } from "../plots/line-plot";
import type { Step } from "../types";
import { legend } from "./legend";

export function explanation(model: Model): HTMLElement {
  const element = h("div", { class: "tl-explanation", "aria-live": "polite" });
  model.follow(["scene", "trail", "step", "whatIf", "selected"], () => {
    const { step } = model;
    put(element, ...(step ? explain(model, step) : [div("tl-key-and-plot", ...overview(model))]));
  });
  return element;
}

export function passOf(step: Step): string {
  return step.kind === "forward" ? "Forward" : "Backward";
}

export function remarksOn(model: Model, step: Step): string {
  const { symbol, round } = model.content.values[step.value];
  const terms = step.terms ?? [];
  const count = terms.length + (step.termsLeftOut ?? 0);
  const remarks = [
    step.skipped && `${step.skipped.toLocaleString("en")} stages before this one are left out.`,
    round && `Iteration ${round[0]} of ${round[1]}.`,
    step.kind === "seed" && "The backward pass starts at the target.",
    count > 1 && `${symbol} is used ${count} times, so ${count} contributions add up.`,
    ...new Set(terms.map((term) => term.broadcast)),
  ];
  return remarks.filter(Boolean).join(" ");
}

function explain(model: Model, step: Step): (HTMLElement | false)[] {
  const parts = step.equation.map((part, i) => h("span", {}, i ? `= ${part}` : part));
  const [pass, remarks] = [passOf(step), remarksOn(model, step)];
  const row = (...cells: (string | HTMLElement)[]) =>
    h("tr", {}, ...cells.map((cell) => h("td", {}, cell)));
  const rows = (step.terms ?? []).map((term) => {
    const line = h("span", { class: "tl-faint" }, model.lineOf(term.at));
    const use = h("span", {}, term.use, " ", line);
    return row(use, term.upstream, term.rule, term.result);
  });
  if (step.termsLeftOut) {
    rows.push(row(`the other ${step.termsLeftOut}, together`, "", "", step.rest ?? "not shown"));
  }
  return [
    div("tl-equation", h("span", { class: "tl-pass", "data-pass": pass }, pass), ...parts),
    !!remarks && div("tl-caption", remarks),
    rows.length > 0 && table("tl-terms", ["used in", "upstream", "local rule", "result"], rows),
  ];
}

function overview(model: Model): (HTMLElement | null)[] {
  const advice = model.scene.method.includes("jacobian")
    ? "The Jacobian is in the Gradients tab."
    : model.summaries
      ? "Click a layer to see its ops and weights."
      : "Click a node for its details.";
  const back = model.state.trail.length > 1 ? ", Backspace goes back" : "";
  const keys = `← → go through both passes, ↑ ↓ choose a node, Enter opens it${back}.`;
  const captions = [advice, keys].map((words) => div("tl-caption", words));
  return [div("", div("tl-legend", ...legend(model)), ...captions), sizes(model)];
}

/** For a folded loop, the size of the gradient in each iteration: the selected node's, if it has one. */
function sizes(model: Model): HTMLElement | null {
  const { content, pictureNumber } = model;
  const series = content.series[pictureNumber];
  const selected = model.nodeOf(model.state.selected);
  // A running total's gradient is the same in every iteration, and so says the least.
  const varying = series.findLastIndex((one) => new Set(one?.split(" ")).size > 1);
  const i = series[selected] ? selected : varying >= 0 ? varying : series.findLastIndex(Boolean);
  const [ys, node] = [series[i] && unpack(series[i]), model.laidOut?.nodes[i]];
  if (!ys || !node) {
    return null;
  }
  const given = content.seriesRounds?.[pictureNumber][i];
  const rounds = given
    ? unpack(given).map(Number)
    : ys.map((_, k) => 1 + Math.round((k * (node.repeats - 1)) / (ys.length - 1)));
  const title = `Norm of the gradient at ${node.title.split(" = ")[0]}`;
  return linePlot(title, "iteration", { title: "norm", scale: "auto" }, rounds, ys);
}
