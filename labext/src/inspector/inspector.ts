/** The inspector: one view, a function of the JSON, wherever it is shown. */
import { withWholeScenes } from "./compression";
import { button, div, h, pill, prose, put } from "./dom";
import { gradientsTab } from "./gradients-tab";
import { graphTab } from "./graph/tab";
import { captureKeyboard } from "./keyboard";
import { Model } from "./model";
import { hasTraining, overview } from "./overview";
import { persistenceTab } from "./persistence-tab";
import { showEither } from "./practice/screen/entry";
import { tooltip } from "./tooltip";
import { trainingTab } from "./training/tab";
import type { Host, Tab, View } from "./types";
import { WhatIf } from "./what-if";

const VERSION = 1;
const TABS: Record<Tab, string> = {
  training: "Training",
  graph: "Graph",
  gradients: "Gradients",
  persistence: "Persistence",
};
/** Send this to an inspector's element, with `{id}` as its detail, to light up a source. */
export const HIGHLIGHT_EVENT = "tapelab:highlight";

export function showInspector(parent: HTMLElement, data: unknown, host: Host): void {
  const root = div("tl-inspector");
  const say = (message: string) => put(root, div("tl-hint tl-unreadable", message));
  const onFault = (error: unknown) => {
    console.warn("tapelab:", error);
    say("tapelab cannot read the data saved with this output. Run the cell again.");
  };
  parent.append(root);
  try {
    const view = data as View;
    if (typeof view.version === "number" && view.version > VERSION) {
      say("This output was saved by a newer tapelab. Upgrade, or run the cell again.");
    } else if (view.version === VERSION) {
      const model = new Model(withWholeScenes(view), host, onFault);
      captureKeyboard(root, model);
      showEither(root, model, (practiceButton) => assemble(root, model, practiceButton));
    } else {
      onFault("the data has no version");
    }
  } catch (error) {
    onFault(error);
  }
}

function assemble(root: HTMLElement, model: Model, practiceButton: HTMLElement): void {
  if (!model.view.scenes.length) {
    // Where something was not seen, a tape may well have recorded.
    const hint = model.view.unseen?.length ? "" : "No tape recorded anything.";
    const training = hasTraining(model.view) && trainingTab(model);
    return put(root, ...overview(model), training, div("tl-hint", hint), tooltip(root));
  }
  const whatIf = new WhatIf(model);
  const panels: Record<Tab, HTMLElement> = {
    graph: graphTab(model, whatIf),
    gradients: gradientsTab(model),
    persistence: persistenceTab(model),
    training: trainingTab(model),
  };
  const [hint, error] = [div("tl-hint"), div("tl-error")];
  model.follow(["scene"], () => {
    put(hint, ...prose(model.scene.hint));
    put(error, model.scene.error);
  });
  const header = div("tl-header", tabs(model, panels), picker(model), practiceButton);
  // The banner comes last, so that it cannot push a slider from under the pointer.
  put(
    root,
    ...overview(model),
    header,
    hint,
    error,
    ...Object.values(panels),
    whatIf.banner,
    tooltip(root),
  );
  model.follow(["whatIf"], () => root.classList.toggle("tl-in-what-if", !!model.state.whatIf));
  root.addEventListener(HIGHLIGHT_EVENT, (event) =>
    highlight(model, (event as CustomEvent).detail.id),
  );
}

function tabTitles(view: View): Partial<typeof TABS> {
  if (hasTraining(view)) {
    return TABS;
  }
  const { training, ...others } = TABS;
  const hasFlow = view.tab === "flow" || view.scenes.some((scene) => scene.flow);
  const last = view.tab === "training" ? training : hasFlow && "Gradient flow";
  return last ? { ...others, training: last } : others;
}

function tabs(model: Model, panels: Record<Tab, HTMLElement>): HTMLElement {
  const titles = tabTitles(model.view);
  const names = Object.keys(titles) as Tab[];
  panels.training.hidden = true;
  const buttons = names.map((tab) =>
    button(titles[tab], () => model.set({ tab }), { class: "tl-tab", role: "tab" }),
  );
  names.forEach((tab) => {
    panels[tab].classList.add("tl-panel");
    Object.assign(panels[tab], { role: "tabpanel", ariaLabel: titles[tab], tabIndex: -1 });
  });
  model.follow(["tab"], () =>
    names.forEach((tab, i) => {
      const isOpen = tab === model.state.tab;
      panels[tab].hidden = !isOpen;
      Object.assign(buttons[i], { ariaSelected: String(isOpen), tabIndex: isOpen ? 0 : -1 });
    }),
  );
  const list = h("div", { class: "tl-tabs", role: "tablist" }, ...buttons);
  list.addEventListener("keydown", (event) => {
    const distance = { ArrowLeft: names.length - 1, ArrowRight: 1 }[event.key];
    if (distance) {
      const next = (names.indexOf(model.state.tab) + distance) % names.length;
      model.set({ tab: names[next] });
      buttons[next].focus();
    }
  });
  return list;
}

function picker(model: Model): HTMLElement {
  const { scenes } = model.view;
  const mark = pill("", "tl-what-if-mark");
  model.follow(["scene", "whatIf"], () =>
    put(mark, model.state.whatIf && `what if: gradient of ${model.content.target}`),
  );
  if (scenes.length === 1) {
    return div("tl-call-shown", mark, div("tl-only-scene", scenes[0].title));
  }
  const options = scenes.map(({ title }, i) => h("option", { value: i }, stepFirst(title)));
  const menu = h("select", { class: "tl-picker", "aria-label": "Tape and call" }, ...options);
  menu.addEventListener("change", () => model.set({ scene: Number(menu.value) }));
  model.follow(["scene"], () => (menu.value = String(model.state.scene)));
  return div("tl-call-shown", mark, menu);
}

/** A long title is cut short in the picker, and its step is what tells it from the others. */
function stepFirst(title: string): string {
  return title.replace(/^(.*), (step [\d,]+ of .*)$/, "$2: $1");
}

/** By identity: names can be swapped or doubled after the cell has run. */
function highlight(model: Model, id: number): void {
  const { scenes } = model.view;
  for (const scene of [model.state.scene, ...[...scenes.keys()].reverse()]) {
    const { values, members } = scenes[scene].content;
    const value = Object.keys(values)
      .map(Number)
      .find((key) => values[key].id === id);
    if (value !== undefined) {
      const isDrawn = members[0].some((node) => node.includes(value));
      const traced = isDrawn ? value : null;
      return model.set({ scene, tab: "graph", trail: [0], step: null, selected: value, traced });
    }
  }
  model.set({ selected: null, traced: null });
}
