/** The pictures of the experiments, which stand below the curves. */
import { div, h, prose } from "../dom";
import type { Model } from "../model";
import { bars } from "./bars";
import { alongALine, histogram } from "./charts";
import type { Experiment } from "./types";
import { trainingAgainstValidation } from "./validation";

const SHOWN_AT_FIRST = 3;

export function experimentPictures({ view }: Model): HTMLElement[] {
  const cards = (view.experiments ?? []).map((one) => card(one.title, drawn(one), one.caption));
  const byEpoch = view.loops.flatMap(trainingAgainstValidation);
  // The kernel has put first those that a finding rests on.
  cards.splice(SHOWN_AT_FIRST - 1, 0, ...byEpoch.map((parts) => card(...parts)));
  const [first, rest] = [cards.slice(0, SHOWN_AT_FIRST), cards.slice(SHOWN_AT_FIRST)];
  const more = h("summary", {}, `${rest.length} more experiment${rest.length > 1 ? "s" : ""}`);
  return [
    ...(first.length ? [div("tl-experiments", ...first)] : []),
    ...(rest.length
      ? [h("details", { class: "tl-more" }, more, div("tl-experiments", ...rest))]
      : []),
  ];
}

function drawn(experiment: Experiment): HTMLElement | undefined {
  const { title, line, histogram: counts, bars: lengths } = experiment;
  return (
    (line && alongALine(title, line)) ??
    (counts && histogram(title, counts)) ??
    (lengths && bars(lengths))
  );
}

function card(title: string, picture: HTMLElement | undefined, caption: string): HTMLElement {
  const words = h("figcaption", {}, ...prose(caption));
  const heading = div("tl-plot-title", title);
  return h("figure", { class: "tl-experiment", "aria-label": title }, heading, picture, words);
}
