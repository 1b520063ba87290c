/** What a chart can hold. Each function takes values, and the chart supplies the pixels. */
import { svg } from "../dom";
import { isNumber, type Scale, type Values } from "./axes";
import { type Labels, type Pixel, pixelsBetween, type Place } from "./labels";
import { notFinite, rectangle, zeros } from "./stretches";

export type Colour = "blue" | "orange" | "red" | "green" | "grey";

export interface Style {
  /** Lines, points and bars have theirs in the legend, and the others on the chart. */
  label?: string;
  colour?: Colour;
  isDashed?: boolean;
  /** The tooltip of the value at this position. By default it gives x and y. */
  tip?: (index: number) => string;
}

/** The scales, and the edges of the area between the axes. */
export interface Area {
  x: Scale;
  y: Scale;
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export interface Mark extends Style {
  /** The axes reach these. */
  xs: Values;
  ys: Values;
  /** And these. */
  reaches?: { xs: number[]; ys: number[] };
  /** Set if `xs` and `ys` are pairs of data, which get tooltips and an entry in the legend. */
  series?: "line" | "points" | "bars";
  /** It singles out values of another series, and the pointer goes to it first. */
  isPreferred?: boolean;
  draw(area: Area): SVGElement[];
  /** Pixels that a label should not cover. */
  inked?(area: Area): Pixel[];
  /** Set for a single point. */
  dot?(area: Area): Pixel | undefined;
  /** Where its label may stand, best first. */
  places?(area: Area): Place[];
}

const FEW_POINTS = 12;

interface LineStyle extends Style {
  /** Words to put before "NaN" where that is shaded, or false for no shading. */
  shading?: string | false;
}

/** It breaks at a value that has no place: NaN, inf, or 0 on a log scale. */
export function line(xs: number[], ys: Values, style: LineStyle = {}): Mark {
  const draw = (area: Area) => {
    const all = pixels(area, xs, ys);
    const d = all.map((pixel, i) => (pixel ? `${all[i - 1] ? "L" : "M"}${pixel}` : "")).join("");
    const isFew = ys.filter((y) => y !== null).length <= FEW_POINTS && xs.length > 2;
    const dots = all.filter((_, i) => isFew || !(all[i - 1] || all[i + 1]));
    return [
      ...(style.shading === false ? [] : notFinite(area, xs, ys, style.shading)),
      ...(area.y.isLog ? zeros(area, xs, ys) : []),
      svg("path", { class: "tl-line", d }),
      ...dots.flatMap((pixel) => (pixel ? [dot(pixel, 2.5)] : [])),
    ];
  };
  const inked = (area: Area) => {
    const all = pixels(area, xs, ys);
    return all.flatMap((pixel, i) =>
      pixel && all[i + 1] ? pixelsBetween(pixel, all[i + 1]!) : [],
    );
  };
  return { colour: "blue", ...style, xs, ys, series: "line", draw, inked };
}

export function points(xs: number[], ys: Values, style: Style = {}): Mark {
  const inked = (area: Area) => pixels(area, xs, ys).filter((pixel) => !!pixel);
  const draw = (area: Area) => inked(area).map((pixel) => dot(pixel, 2.5, "tl-scatter"));
  return { colour: "blue", ...style, xs, ys, series: "points", draw, inked };
}

/** Each is centred on its x, and `width` is in the units of that axis. */
export function bars(xs: number[], ys: Values, style: Style & { width?: number } = {}): Mark {
  const half = (style.width ?? 0.7) / 2;
  const corners = (area: Area) =>
    xs.flatMap((x, i) => {
      const [top, base] = [area.y.at(ys[i]), area.y.at(0) ?? area.bottom];
      return top === undefined ? [] : [[area.x.at(x - half)!, area.x.at(x + half)!, top, base]];
    });
  const edges = xs.flatMap((x) => [x - half, x + half]);
  return {
    colour: "blue",
    ...style,
    xs,
    ys,
    reaches: { xs: edges, ys: [0] },
    series: "bars",
    draw: (area) => corners(area).map((four) => rectangle("tl-plot-bar", four)),
    inked: (area) =>
      corners(area).flatMap(([a, b, top, base]) =>
        pixelsBetween([(a + b) / 2, top], [(a + b) / 2, base]),
      ),
  };
}

/** One value, with its label beside it. */
export function point(x: number, y: number, style: Style = {}): Mark {
  const inked = (area: Area) => pixels(area, [x], [y]).filter((pixel) => !!pixel);
  const around = ([px, py]: Pixel): Place[] =>
    [-12, 13, 0, -26, 27].flatMap((dy): Place[] => [
      [px + 8, py + dy, "start"],
      [px - 8, py + dy, "end"],
      ...(dy ? [[px, py + dy, "middle"] as Place] : []),
    ]);
  return {
    colour: "orange",
    ...style,
    xs: [x],
    ys: [y],
    inked,
    draw: (area) => inked(area).map((pixel) => dot(pixel, 4.5)),
    dot: (area) => inked(area)[0],
    places: (area) => inked(area).flatMap(around),
  };
}

/** A line across the whole chart: vertical at an x, or horizontal at a y. */
export function rule(at: { x: number } | { y: number }, style: Style = {}): Mark {
  const ends = ({ x, y, left, right, top, bottom }: Area): Pixel[] => {
    const pixel = "x" in at ? x.at(at.x) : y.at(at.y);
    const across: Pixel[] =
      "x" in at
        ? [
            [pixel!, top],
            [pixel!, bottom],
          ]
        : [
            [left, pixel!],
            [right, pixel!],
          ];
    return pixel === undefined ? [] : across;
  };
  const places = (area: Area): Place[] => {
    const [from, to] = ends(area);
    return !from ? [] : "x" in at ? besideVertical(area, from[0]) : besideLevel(from, to);
  };
  return {
    colour: "grey",
    isDashed: true,
    ...style,
    xs: "x" in at ? [at.x] : [],
    ys: "y" in at ? [at.y] : [],
    places,
    inked: (area) => (ends(area).length ? pixelsBetween(ends(area)[0], ends(area)[1]) : []),
    draw: (area) => [svg("polyline", { class: "tl-plot-rule", points: ends(area).join(" ") })],
  };
}

/** A shaded range of x or of y. An infinite end reaches the edge. */
export function band(range: { x?: number[]; y?: number[] }, style: Style = {}): Mark {
  const corners = ({ x, y, left, right, top, bottom }: Area) => [
    x.at(range.x?.[0] ?? null) ?? left,
    x.at(range.x?.[1] ?? null) ?? right,
    y.at(range.y?.[1] ?? null) ?? top,
    y.at(range.y?.[0] ?? null) ?? bottom,
  ];
  const places = (area: Area): Place[] => {
    const [a, b, top, bottom] = corners(area);
    return [top + 10, bottom - 10, top + 24, top - 9, bottom + 9].flatMap((y): Place[] => [
      [(a + b) / 2, y, "middle"],
      [a + 5, y, "start"],
      [b - 5, y, "end"],
      [b + 5, y, "start"],
      [a - 5, y, "end"],
    ]);
  };
  const draw = (area: Area) => [rectangle("tl-band", corners(area))];
  return { colour: "green", ...style, xs: range.x ?? [], ys: range.y ?? [], draw, places };
}

/** A short straight line through a point, whatever the scales. */
export function tangent(x: number, y: number, slope: number): Mark {
  const draw = (area: Area) => {
    const [[cx, cy], [nx, ny]] = pixels(area, [x, x + 1], [y, y + slope]) as Pixel[];
    const angle = Math.atan2(ny - cy, nx - cx);
    const [dx, dy] = [45 * Math.cos(angle), 45 * Math.sin(angle)];
    return [svg("path", { class: "tl-tangent", d: `M${cx - dx} ${cy - dy}l${2 * dx} ${2 * dy}` })];
  };
  return { colour: "orange", xs: [x], ys: [y], draw };
}

export function labelOf(mark: Mark, area: Area, labels: Labels): SVGElement | false {
  const places = mark.places?.(area) ?? [];
  return (
    !!mark.label &&
    places.length > 0 &&
    labels.put(mark.label, places, mark.colour!, mark.dot?.(area))
  );
}

function besideVertical({ top, bottom }: Area, x: number): Place[] {
  return [top + 8, bottom - 10, top + 23, top + 38, (top + bottom) / 2].flatMap((y): Place[] => [
    [x + 6, y, "start"],
    [x - 6, y, "end"],
  ]);
}

function besideLevel([left, y]: Pixel, [right]: Pixel): Place[] {
  return [y - 10, y + 11].flatMap((row): Place[] => [
    [right - 4, row, "end"],
    [left + 6, row, "start"],
    [(left + right) / 2, row, "middle"],
  ]);
}

function pixels(area: Area, xs: number[], ys: Values): (Pixel | undefined)[] {
  return xs.map((x, i) => {
    const pixel = [area.x.at(x), area.y.at(ys[i])];
    return pixel.every(isNumber) ? (pixel.map((p) => +p.toFixed(2)) as Pixel) : undefined;
  });
}

function dot([cx, cy]: Pixel, r: number, className = "tl-dot"): SVGElement {
  return svg("circle", { class: className, cx, cy, r });
}
