/** The Training tab: the curves, the experiments, the gradient flow and what was checked. */
import { div, put } from "../dom";
import { experimentPictures } from "../experiments/pictures";
import type { Model } from "../model";
import { checks, hasTraining, realRunMark } from "../overview";
import { curves, type Marking } from "./curves";
import { examinedSteps } from "./examined";
import { flowSection } from "./flow";
import { Request } from "./request";

export function trainingTab(model: Model): HTMLElement {
  const { view } = model;
  const flow = view.scenes.length > 0 && flowSection(model);
  const parts = [...loops(model), ...experimentPictures(model)];
  return div(
    "tl-training-tab",
    realRunMark(),
    view.tab === "training" && !hasTraining(view) && div("tl-hint", "No training loop ran."),
    ...(view.tab === "flow" ? [flow, ...parts] : [...parts, flow]),
    ...(hasTraining(view) ? checks(view) : []),
  );
}

function loops(model: Model): HTMLElement[] {
  const { loops } = model.view;
  const holders = loops.map(() => div(""));
  const draw = () =>
    loops.forEach((loop, i) => put(holders[i], curves(loop, marking(model, i, request))));
  // Earlier releases stored no examined steps, and a cell that is still running has none yet.
  const request = loops.some((loop) => loop.examined) ? new Request(model, draw) : undefined;
  model.follow(["scene"], draw);
  const drawn = loops.map((loop, i) => div("tl-loop", holders[i], examinedSteps(model, loop)));
  if (drawn.length === 1 && request) {
    drawn[0].append(request.element);
  }
  return [div("tl-loops", ...drawn, drawn.length > 1 && request?.element)];
}

function marking(model: Model, index: number, request?: Request): Marking {
  const sceneAt = new Map(model.view.loops[index].examined);
  const findings = model.view.findings.flatMap(({ begins, kind, severity }) =>
    begins?.[0] === index
      ? [{ step: begins[1], label: kind, isProblem: severity === "problem" }]
      : [],
  );
  const onPick = (step: number) =>
    sceneAt.has(step) ? model.set({ scene: sceneAt.get(step) }) : request?.toggle(step);
  return {
    findings,
    shown: [...sceneAt.keys()].find((step) => sceneAt.get(step) === model.state.scene),
    wanted: request?.steps.filter((step) => !sceneAt.has(step)),
    onPick: request && onPick,
  };
}
