/** What is marked along the steps: epochs, findings, and the steps that are examined. */
import { svg } from "../dom";
import { type Area, type Mark, points, rule } from "../plots/marks";
import { count, type Steps } from "./steps";

export interface Flag {
  step: number;
  label: string;
  isProblem: boolean;
}

/** Above the first chart there is a line for the epochs' numbers, and one for the findings. */
export const LINE_HEIGHT = 16;
const PIXELS_AN_EPOCH = 36;
const NAMED_AT_A_STEP = 2;

/** Every other epoch is shaded if there is room to number them all. Else some have a line. */
export function epochs(steps: Steps, isNumbered: boolean): Mark {
  const draw = ({ x, left, right, top, bottom }: Area) => {
    const spans = steps.someEpochs((right - left) / PIXELS_AN_EPOCH);
    const areAll = spans.every(([epoch], i) => epoch === spans[0][0] + i);
    const words = (at: number, text: string, anchor: string) =>
      svg(
        "text",
        { class: "tl-plot-tick", "text-anchor": anchor, x: at, y: LINE_HEIGHT - 1 },
        text,
      );
    const drawn = spans.flatMap(([epoch, first, last]): (SVGElement | false)[] => {
      const [a, b] = [x.at(first - 0.5)!, x.at(last + 0.5)!];
      const y = isNumbered ? 2 : top;
      const stripe = { class: "tl-epoch", x: a, y, width: b - a, height: bottom - y };
      return [
        areAll
          ? epoch % 2 === 0 && svg("rect", stripe)
          : svg("path", {
              class: "tl-grid",
              d: `M${(a + b) / 2} ${isNumbered ? LINE_HEIGHT + 2 : top}V${bottom}`,
            }),
        isNumbered && words((a + b) / 2, count(epoch), "middle"),
      ];
    });
    const title = isNumbered && spans.length > 0 && words(left - 6, "epoch", "end");
    return [...drawn, title].filter((element) => !!element);
  };
  return { xs: [], ys: [], draw };
}

/** One line for all the findings that begin at a step. */
export function flags(all: Flag[], isNamed: boolean): Mark[] {
  return [...new Set(all.map(({ step }) => step))].map((x) => {
    const here = all.filter(({ step }) => step === x);
    const names = [...new Set(here.map(({ label }) => label))];
    const more =
      names.length > NAMED_AT_A_STEP ? ` and ${names.length - NAMED_AT_A_STEP} more` : "";
    const label = `step ${count(x)}: ${names.slice(0, NAMED_AT_A_STEP).join(", ")}${more}`;
    const colour = here.some(({ isProblem }) => isProblem) ? "red" : "grey";
    return isNamed ? raised(rule({ x }, { colour, label })) : rule({ x }, { colour });
  });
}

/** Reaching into the line above the chart, where its label covers no curve. */
function raised(mark: Mark): Mark {
  const taller = (area: Area) => ({ ...area, top: area.top - LINE_HEIGHT });
  return {
    ...mark,
    draw: (area) => mark.draw(taller(area)),
    places: (area) => mark.places!(taller(area)),
  };
}

/** A ring on the curve at each examined step. That of the step which is shown is filled. */
export function rings(curve: Mark, examined: number[], shown?: number): Mark {
  const places = examined.map((step) => curve.xs.indexOf(step)).filter((i) => i >= 0);
  const known = places.filter((i) => curve.ys[i] !== null);
  const [xs, ys] = [known.map((i) => Number(curve.xs[i])), known.map((i) => curve.ys[i])];
  const tip = (i: number) => `${curve.tip!(known[i])}. Examined: click to show it`;
  const draw = ({ x, y, top, bottom }: Area) =>
    [...xs.keys()]
      .sort((a, b) => +(xs[a] === shown) - +(xs[b] === shown))
      .map((i) => {
        const place = { cx: x.at(xs[i]), cy: y.at(ys[i]) ?? (ys[i] === "inf" ? top : bottom) };
        const about = { "data-step": xs[i], "data-shown": xs[i] === shown };
        return svg("circle", { class: "tl-examined-ring", r: 4, ...place, ...about });
      });
  return { ...points(xs, ys, { tip }), isPreferred: true, draw };
}
