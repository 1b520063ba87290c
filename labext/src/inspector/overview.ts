/** What stands above the tabs: findings, notices, and the curves of a training loop. */
import { button, div, h, prose } from "./dom";
import { unpack } from "./format";
import type { Model } from "./model";
import { linePlot } from "./plot";
import type { Finding, Loop } from "./types";

const SHOWN_AT_FIRST = 3;

export function overview(model: Model): HTMLElement[] {
  const { findings, notices, loops } = model.view;
  const drawn = findings.map((finding) => drawFinding(model, finding));
  const rest = drawn.slice(SHOWN_AT_FIRST);
  return [
    ...drawn.slice(0, SHOWN_AT_FIRST),
    ...(rest.length
      ? [h("details", { class: "tl-hint" }, h("summary", {}, `${rest.length} more`), ...rest)]
      : []),
    ...notices.map((notice) => div("tl-hint", ...prose(notice))),
    ...loops.map(drawLoop),
  ];
}

/** It shows during a what-if, on all that still describes what really happened. */
export function realRunMark(): HTMLElement {
  return h("span", { class: "tl-pill tl-real-run" }, "of the real run");
}

function drawFinding(model: Model, finding: Finding): HTMLElement {
  const { severity, kind, scene, at } = finding;
  const show = () =>
    model.set({
      tab: "graph",
      scene: scene ?? model.state.scene,
      step: null,
      selected: null,
      cited: at,
    });
  return h(
    "div",
    { class: "tl-finding", "data-severity": severity, "data-kind": kind },
    h(
      "span",
      { class: "tl-sign", role: "img", "aria-label": severity },
      severity === "problem" ? "!" : "i",
    ),
    realRunMark(),
    div(
      "tl-said",
      div("tl-message", ...prose(finding.message)),
      div("tl-fix", ...prose(finding.fix)),
    ),
    at && model.view.scenes.length > 0 && button(model.lineOf(at), show, { class: "tl-link" }),
  );
}

function drawLoop(loop: Loop): HTMLElement {
  const plot = (title: string, ys: Loop["loss"]) =>
    linePlot(unpack(loop.rounds).map(Number), unpack(ys), {
      title,
      xLabel: "round",
      mayBeLog: true,
    });
  return div(
    "tl-loop",
    plot(`Loss over ${loop.title}`, loop.loss),
    plot("Gradient norm", loop.norm),
    realRunMark(),
  );
}
