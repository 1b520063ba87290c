/** The Graph tab: the picture, the stepper, the code and the details. */
import { details } from "./details";
import { button, div, h, prose, put } from "./dom";
import { downloadMenu } from "./download";
import { Graph } from "./graph";
import { listing } from "./listing";
import type { Model } from "./model";
import { Stepper } from "./stepper";
import type { WhatIf } from "./what-if";

const LEGEND = {
  source: "watched",
  recorded: "recorded",
  constant: "not watched",
  unrecorded: "not recorded",
  outside: "from outside this box",
};

export function graphTab(model: Model, whatIf: WhatIf): HTMLElement {
  const { viewport } = new Graph(model);
  const stepper = new Stepper(model);
  const [trail, legend, problem] = [div("tl-trail"), div("tl-legend"), div("tl-hint")];
  const main = div("tl-main", trail, problem, viewport.element, legend, stepper.explanation);
  const tools = div("tl-tools", ...viewport.buttons, downloadMenu(model, viewport.layer));
  const panel = div(
    "tl-graph-tab",
    div("tl-toolbar", stepper.controls, tools),
    div("tl-columns", main, div("tl-side", listing(model), details(model, whatIf))),
  );
  model.follow(["scene", "trail"], () => {
    const { picture, laidOut } = model;
    put(trail, ...breadcrumbs(model));
    put(problem, ...("problem" in picture ? prose(picture.problem) : []));
    // The code stands beside a narrow picture, and below a wide one.
    main.style.flexBasis = `${Math.max(380, 0.8 * Number(laidOut?.size[0] ?? 0))}px`;
  });
  model.follow(["scene", "trail", "imagined"], () => put(legend, ...legendOf(model)));
  panel.addEventListener("keydown", (event) => {
    const distance = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (distance && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      stepper.by(distance);
    }
  });
  return panel;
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

/** Only what the picture has. */
function legendOf(model: Model): HTMLElement[] {
  const { nodes = [], arrows = [] } = model.laidOut ?? {};
  const { gradientLabel, target, values } = model.content;
  const key = (kind: string, words: string, symbol = "") =>
    h("span", {}, h("span", { class: "tl-key", "data-role": kind }, symbol), words);
  const roles = Object.entries(LEGEND).filter(([role]) => nodes.some((node) => node.role === role));
  const keys = roles.map(([role, words]) => key(role, words));
  if (arrows.some((arrow) => arrow.style === "cut")) {
    keys.push(key("cut", "the gradient cannot cross", "×"));
  }
  if (nodes.some((node) => node.mark)) {
    keys.push(key("cut", "see the finding", "!"));
  }
  if (nodes.some((node) => node.opens !== null)) {
    keys.push(key("box", "click to open", "+"));
  }
  if (nodes.some((node) => node.holds && node.opens === null)) {
    keys.push(key("box", "some boxes are past the limit and do not open"));
  }
  if (nodes.some((node) => values[node.value].gradient !== undefined)) {
    keys.push(key("gradient", `gradient of ${target}`, gradientLabel));
  }
  return keys;
}
