/** The Training tab: the curves, the experiments, the gradient flow and what was checked. */
import { div } from "../dom";
import { experimentPictures } from "../experiments/pictures";
import type { Model } from "../model";
import { checks, hasTraining, realRunMark } from "../overview";
import { curves } from "./curves";
import { flowSection } from "./flow";

export function trainingTab(model: Model): HTMLElement {
  const loops = model.view.loops.map((loop) => div("tl-loop", curves(loop)));
  return div(
    "tl-training-tab",
    realRunMark(),
    div("tl-loops", ...loops),
    ...experimentPictures(model),
    model.view.scenes.length > 0 && flowSection(model),
    ...(hasTraining(model.view) ? checks(model.view) : []),
  );
}
