/** The value nearest to the pointer gets a dot and a tooltip, and can be clicked. */
import { svg } from "../dom";
import { figure } from "../format";
import { isNumber } from "./axes";
import type { Chart } from "./chart";
import type { Area, Mark } from "./marks";

/** Height counts for less, so the dot follows a curve; but enough to single out a spike. */
const WEIGHT_OF_HEIGHT = 0.3;
const PREFERENCE = 4;

export function pointing(spec: Chart, marks: Mark[], area: Area): SVGElement[] {
  const spots = marks.filter((mark) => mark.series).flatMap((mark) => spotsOf(spec, mark, area));
  if (!spots.length) {
    return [];
  }
  const { left, right, top, bottom } = area;
  const dot = svg("circle", { class: "tl-pointed", r: 4.5 });
  const box = { x: left - 4, y: top - 4, width: right - left + 8, height: bottom - top + 8 };
  const cover = svg("rect", { class: "tl-plot-cover", "data-picks": !!spec.onPick, ...box });
  const nearest = ({ clientX, clientY }: MouseEvent) => {
    const at = new DOMPoint(clientX, clientY).matrixTransform(cover.getScreenCTM()!.inverse());
    const far = spots.map(
      ({ cx, cy, reach }) => Math.hypot(cx - at.x, WEIGHT_OF_HEIGHT * (cy - at.y)) - reach,
    );
    return spots[far.indexOf(Math.min(...far))];
  };
  cover.addEventListener("pointermove", (event) => {
    const { cx, cy, tip } = nearest(event);
    dot.setAttribute("transform", `translate(${cx} ${cy})`);
    cover.setAttribute("data-tip", tip());
  });
  cover.addEventListener("click", (event) => spec.onPick?.(nearest(event).x));
  return [cover, dot];
}

function spotsOf(spec: Chart, mark: Mark, area: Area) {
  return mark.ys.flatMap((y, i) => {
    const [x, cx] = [mark.xs[i], area.x.at(mark.xs[i])];
    if (y === null || !isNumber(x) || cx === undefined) {
      return [];
    }
    const where = () => spec.x.names?.[Math.round(x)] ?? `${spec.x.title} ${figure(x)}`;
    const tip = () => mark.tip?.(i) ?? `${where()}: ${mark.label ?? spec.y.title} ${figure(y)}`;
    return [
      {
        x,
        cx,
        cy: area.y.at(y) ?? (y === "inf" ? area.top : area.bottom),
        reach: mark.isPreferred ? PREFERENCE : 0,
        tip,
      },
    ];
  });
}
