/** What stands above the tabs: the findings, and what was not seen. */
import { button, div, h, pill, prose } from "./dom";
import { fixes } from "./fixes/fixes";
import type { Model } from "./model";
import type { Finding, Unseen, View } from "./types";

const SHOWN_AT_FIRST = 3;

export function overview(model: Model): HTMLElement[] {
  const { findings } = model.view;
  const drawn = findings.map((finding, i) => drawFinding(model, finding, i));
  const rest = drawn.slice(SHOWN_AT_FIRST);
  return [
    ...drawn.slice(0, SHOWN_AT_FIRST),
    ...(rest.length
      ? [h("details", { class: "tl-hint" }, h("summary", {}, `${rest.length} more`), ...rest)]
      : []),
    ...(hasTraining(model.view) ? unseenInBrief(model) : checks(model.view)),
  ];
}

/** What was not seen must show from every tab. The Training tab has the reasons. */
function unseenInBrief(model: Model): HTMLElement[] {
  const { unseen = [], scenes } = model.view;
  if (!unseen.length || !scenes.length) {
    return [];
  }
  const showWhy = () => {
    model.set({ tab: "training" });
    strip.parentElement!.querySelector<HTMLElement>(".tl-unseen")!.focus();
  };
  const what = prose(unseen.map((item) => item.what).join(" "));
  const strip = div(
    "tl-unseen-in-brief",
    sign("not seen", "?"),
    div("tl-finding-text", h("b", {}, "Not seen: "), ...what),
    button("Why?", showWhy, { class: "tl-link", "aria-label": "Why it was not seen" }),
  );
  return [strip];
}

export function checks({ unseen = [], checked, notices }: View): HTMLElement[] {
  return [
    ...unseen.map(drawUnseen),
    ...(checked ? [drawChecked(checked)] : []),
    ...notices.map((notice) => div("tl-hint", ...prose(notice))),
  ];
}

/** Then the Training tab holds the checks. Otherwise it has only the gradient flow. */
export function hasTraining(view: View): boolean {
  return view.loops.length > 0 || !!view.checked;
}

/** It shows during a what-if, on all that still describes what really happened. */
export function realRunMark(): HTMLElement {
  return pill("of the real run", "tl-real-run");
}

function drawFinding(model: Model, finding: Finding, index: number): HTMLElement {
  const { severity, kind, file, scene, at } = finding;
  const show = () => model.showLine(at, scene ?? model.state.scene);
  const [place, title] = [model.lineOf(at, file), file ?? undefined];
  const advice = div("tl-fix", ...prose(finding.fix));
  return h(
    "div",
    { class: "tl-finding", "data-severity": severity, "data-kind": kind },
    sign(severity, severity === "problem" ? "!" : "i"),
    realRunMark(),
    div(
      "tl-finding-text",
      div("tl-message", ...prose(finding.message)),
      advice,
      !!finding.candidates?.length && fixes(model, index, advice),
    ),
    at && model.view.scenes.length > 0 && button(place, show, { class: "tl-link", title }),
  );
}

/** These are never folded away: without them, no findings would read as good health. */
function drawUnseen({ what, reason, advice }: Unseen): HTMLElement {
  const line = (label: string, text: string) => div("", h("b", {}, `${label}: `), ...prose(text));
  const lines = [line("Not seen", what), line("Why", reason), line("What to do", advice)];
  const about = { class: "tl-unseen", tabindex: -1 };
  return h("div", about, sign("not seen", "?"), div("tl-finding-text", ...lines));
}

function drawChecked(checks: string[]): HTMLElement {
  const items = checks.map((check) => h("li", {}, ...prose(check)));
  return div("tl-checked", h("b", {}, "Checked:"), h("ul", {}, ...items));
}

function sign(label: string, symbol: string): HTMLElement {
  return h("span", { class: "tl-sign", role: "img", "aria-label": label }, symbol);
}
