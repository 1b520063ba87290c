/** The Graph tab: the picture, below it the buttons, and below those the formula and the code. */
import { button, div, h, iconButton, prose, put } from "../dom";
import { downloadMenu } from "../download/menu";
import type { Model } from "../model";
import type { WhatIf } from "../what-if";
import { details } from "./details";
import { explanation } from "./explanation";
import { listing } from "./listing";
import { resultsOf } from "./shown-values";
import { Graph } from "./picture";
import { Stepper } from "./stepper";

const CORNERS = "M2 2h5v2H4v3H2zM9 2h5v5h-2V4H9zM2 9h2v3h3v2H2zM12 9h2v5H9v-2h3z";

export function graphTab(model: Model, whatIf: WhatIf): HTMLElement {
  const graph = new Graph(model);
  const { viewport } = graph;
  const stepper = new Stepper(model);
  const [trail, problem] = [div("tl-trail"), div("tl-hint")];
  const tools = div(
    "tl-tools",
    roundPicker(model),
    ...viewport.buttons,
    downloadMenu(model, graph),
    document.fullscreenEnabled && iconButton("Full screen", CORNERS, () => toggleFullScreen(panel)),
  );
  const lower = lowerPane(model);
  const panel = div(
    "tl-graph-tab",
    trail,
    div("tl-upper-pane", problem, viewport.element, details(model, whatIf)),
    div("tl-toolbar", stepper.controls, tools),
    lower,
  );
  model.follow(["scene", "trail"], () => {
    const { picture } = model;
    put(trail, ...breadcrumbs(model));
    put(problem, ...("problem" in picture ? prose(picture.problem) : []));
  });
  // Whoever steps wants the node, the formula and the buttons in view together.
  stepper.onStep = () =>
    [panel, lower].forEach((part) => part.scrollIntoView({ block: "nearest" }));
  model.follow(["step"], () => model.state.selected === null && viewport.keepNearFormula());
  panel.addEventListener("keydown", (event) => {
    stepper.onKey(event);
    const { trail } = model.state;
    if (
      event.key === "Backspace" &&
      trail.length > 1 &&
      !(event.target as Element).matches("input")
    ) {
      model.set({ trail: trail.slice(0, -1), selected: null });
    }
  });
  return panel;
}

/** It grows to hold a long table. During a walk it never shrinks, or the page would jump about. */
function lowerPane(model: Model): HTMLElement {
  const pane = div("tl-lower-pane", explanation(model), listing(model));
  model.follow(["scene", "step"], () => {
    pane.style.minHeight = model.step && pane.offsetHeight ? getComputedStyle(pane).height : "";
  });
  return pane;
}

function toggleFullScreen(panel: HTMLElement): void {
  if (document.fullscreenElement) {
    void document.exitFullscreen();
  } else {
    void panel.closest(".tl-inspector")?.requestFullscreen();
    panel.focus({ preventScroll: true });
  }
}

function breadcrumbs(model: Model): HTMLElement[] {
  const { trail } = model.state;
  return (trail.length > 1 ? trail : []).map((number, i) => {
    const { title } = model.scene.pictures[number];
    const goBack = () => model.set({ trail: trail.slice(0, i + 1), selected: null });
    return i < trail.length - 1
      ? button(title, goBack, { class: "tl-link" })
      : h("span", {}, title);
  });
}

/** Of a folded loop, the iterations whose values the data holds. */
function roundPicker(model: Model): HTMLElement {
  const menu = h("select", { "aria-label": "Iteration" });
  menu.addEventListener("change", () =>
    model.set({ round: Number(menu.value) || null, step: null, selected: null }),
  );
  model.follow(["scene", "trail"], () => {
    const { content, laidOut, pictureNumber } = model;
    const results = (laidOut?.nodes ?? []).flatMap((node, i) =>
      node.repeats > 1 ? resultsOf(content, node, content.members[pictureNumber][i]) : [],
    );
    const rounds = new Set(results.flatMap((value) => content.values[value].round?.[0] ?? []));
    const options = [...rounds]
      .sort((a, b) => a - b)
      .map((round) => h("option", { value: round }, `iteration ${round}`));
    put(menu, h("option", { value: "" }, "last iteration"), ...options);
    menu.hidden = rounds.size < 2 || !!model.summaries;
  });
  model.follow(["scene", "trail", "round", "step"], () => {
    menu.value = String(model.state.round ?? "");
    if (model.step) {
      menu.selectedIndex = -1; // the stage decides the iteration, and says which it is
    }
  });
  return menu;
}
