/** A chart: axes, marks, a legend and tooltips. It is redrawn to fit, so its text keeps its size.
 *
 *     chart({
 *       title: "The loss along the update",
 *       x: { title: "share of the update" },
 *       y: { title: "loss", scale: "auto" },
 *       marks: [line(shares, losses), point(1, after, { label: "the step that was taken" })],
 *     });
 */
import { div, h, put, svg } from "../dom";
import { figure } from "../format";
import { type Axis, isNumber, scaleOf } from "./axes";
import { Labels, textWidth } from "./labels";
import { type Area, labelOf, type Mark } from "./marks";
import { pointing } from "./pointing";

export interface Chart {
  title?: string;
  /** For the text alternative, if there is no title. */
  name?: string;
  x: Axis;
  y: Axis;
  /** Later ones are drawn on top. */
  marks: (Mark | false | undefined)[];
  /** The text alternative. By default it gives each series' ends and extremes, and the labels. */
  summary?: string;
  /** In pixels. The width is that of the element, which its style sets. */
  height?: number;
  /** For charts that stand one above another: their margins, numbers under the last, no legend. */
  stacked?: { left: number; top: number; isLast: boolean };
  /** Called with the x of the value nearest to a click. */
  onPick?: (x: number) => void;
}

const [FIRST_WIDTH, HEIGHT, TOP, RIGHT] = [280, 150, 6, 14];
const [UNDER_THE_AXIS, BESIDE_THE_TICKS] = [36, 28];

export function chart(spec: Chart, className = ""): HTMLElement {
  const marks = spec.marks.filter((mark) => !!mark);
  const holder = div("tl-plot-area");
  whenResized(holder, (width) => put(holder, picture(spec, marks, width)));
  const keys = marks.filter((mark) => mark.series && mark.label && !spec.stacked).map(key);
  const title = spec.title && h("span", { class: "tl-plot-title" }, spec.title);
  const caption = (title || keys.length > 0) && div("tl-caption tl-plot-keys", title, ...keys);
  return div(`tl-plot ${className}`, caption, holder);
}

/** Call `draw` now, and again whenever the element has another width. */
function whenResized(element: HTMLElement, draw: (width: number) => void): void {
  let drawn = FIRST_WIDTH;
  draw(drawn);
  new ResizeObserver(() => {
    if (element.clientWidth && element.clientWidth !== drawn) {
      draw((drawn = element.clientWidth));
    }
  }).observe(element);
}

export function key({ series, colour, isDashed, label }: Partial<Mark>): HTMLElement {
  const looks = { "data-series": series, "data-colour": colour, "data-dashed": isDashed };
  return h("span", { class: "tl-plot-key" }, h("i", looks), label);
}

function picture(spec: Chart, marks: Mark[], width: number): SVGElement {
  const height = spec.height ?? HEIGHT;
  const area = areaOf(spec, marks, width, height);
  const { left, right, bottom } = area;
  const inked = marks.flatMap((mark) => mark.inked?.(area) ?? []);
  const dots = marks.map((mark) => mark.dot?.(area)).filter((dot) => !!dot);
  const labels = new Labels([left, 0, right + RIGHT - left, bottom], inked, dots);
  const looks = ({ colour, isDashed }: Mark) => ({
    "data-colour": colour,
    "data-dashed": isDashed,
  });
  const name = spec.summary ?? summary(spec, marks);
  return svg(
    "svg",
    {
      class: "tl-chart",
      viewBox: `0 0 ${width} ${height}`,
      height,
      role: "img",
      "aria-label": name,
    },
    ...yAxis(spec, area),
    ...xAxis(spec, area, width),
    ...marks.map((mark) => svg("g", looks(mark), ...mark.draw(area))),
    ...marks.map((mark) => labelOf(mark, area, labels)),
    ...pointing(spec, marks, area),
  );
}

function areaOf(spec: Chart, marks: Mark[], width: number, height: number): Area {
  const xs = marks.flatMap((mark) => [...mark.xs, ...(mark.reaches?.xs ?? [])]);
  const ys = marks.flatMap((mark) => [...mark.ys, ...(mark.reaches?.ys ?? [])]);
  const bottom = height - (spec.stacked?.isLast === false ? TOP : UNDER_THE_AXIS);
  const top = TOP + (spec.stacked?.top ?? 0);
  const y = scaleOf(spec.y, ys, [bottom, top], Math.max(3, Math.floor((bottom - top) / 24)));
  const widest = Math.max(0, ...y.ticks.map(([, text]) => textWidth(text)));
  const [left, right] = [spec.stacked?.left ?? widest + BESIDE_THE_TICKS, width - RIGHT];
  const x = scaleOf(spec.x, xs, [left, right], Math.max(3, Math.floor((right - left) / 64)));
  return { x, y, left, right, top, bottom };
}

function yAxis(spec: Chart, { y, left, right, top, bottom }: Area): SVGElement[] {
  const ticks = y.ticks.flatMap(([value, text]) => [
    svg("path", { class: "tl-grid", d: `M${left} ${y.at(value)}H${right}` }),
    svg(
      "text",
      { class: "tl-plot-tick", "text-anchor": "end", x: left - 6, y: y.at(value)! + 4 },
      text,
    ),
  ]);
  const transform = `translate(12 ${(top + bottom) / 2}) rotate(-90)`;
  const title = titleOf(spec.y, y.isLog, bottom - top);
  return [...ticks, svg("text", { class: "tl-axis-title", transform }, !spec.stacked && title)];
}

function xAxis(spec: Chart, { x, left, right, top, bottom }: Area, width: number): SVGElement[] {
  const notches = x.ticks.map(([value]) => `M${x.at(value)} ${bottom}v4`).join("");
  const lines = svg("path", {
    class: "tl-axis",
    d: `M${left} ${top}V${bottom}H${right}${notches}`,
  });
  if (spec.stacked?.isLast === false) {
    return [lines];
  }
  const numbers = x.ticks.map(([value, text]) => {
    const middle = Math.min(x.at(value)!, width - textWidth(text) / 2);
    return svg(
      "text",
      { class: "tl-plot-tick", "text-anchor": "middle", x: middle, y: bottom + 17 },
      text,
    );
  });
  const place = { x: (left + right) / 2, y: bottom + 32 };
  const title = titleOf(spec.x, x.isLog, right - left);
  return [lines, ...numbers, svg("text", { class: "tl-axis-title", ...place }, title)];
}

function titleOf({ title }: Axis, isLog: boolean, room: number): string {
  const whole = title ? `${title} (log scale)` : "log scale";
  return !isLog ? title : textWidth(whole) <= room ? whole : `${title} (log)`;
}

function summary({ title, name, x, y }: Chart, marks: Mark[]): string {
  const parts = marks.flatMap((mark) =>
    mark.series && !mark.isPreferred ? describe(mark, y) : (mark.label ?? []),
  );
  return [`${title ?? name ?? y.title}, by ${x.title}`, ...parts].join(". ") + ".";
}

function describe({ label, series, ys }: Mark, axis: Axis): string {
  const known = ys.filter((y) => y !== null);
  const numbers = known.filter(isNumber);
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)].map((y) => figure(y, 3));
  const ends = series === "line" && known.length > 0;
  return [
    `${label ?? (axis.title || "It goes")}:`,
    ends && `from ${figure(known[0], 3)} to ${figure(known.at(-1)!, 3)},`,
    numbers.length ? `lowest ${low}, highest ${high}` : "no finite value",
  ]
    .filter(Boolean)
    .join(" ");
}
