/** Heat maps: blue below zero, red above, nothing at zero, and a mark on NaN and inf. */
import { div, h, pill, svg, tick } from "./dom";
import { figure, product, unpack, unravel } from "./format";
import type { Cell, Grid, Matrix, Tensor } from "./types";

type Where = (row: number, column: number) => string;

export function tensorCells(grid: Grid, width: number, height: number, shape: number[]) {
  const where: Where = (row, column) =>
    `[${[...unravel(row, shape.slice(0, -1)), column].join(", ")}]`;
  return heatCells(grid, width, height, where, [product(shape.slice(0, -1)), shape.at(-1)!]);
}

/** `whole` is the number of rows and columns of the matrix that the grid stands for. */
function heatCells(grid: Grid, width: number, height: number, where: Where, whole: number[]) {
  const w = width / grid.columns;
  const tall = height / rowCount(grid);
  const cells = unpack(grid.cells).flatMap((value, i) => {
    const cell = [Math.floor(i / grid.columns), i % grid.columns];
    const [first, last] = [0, 1].map((end) => {
      const [row, column] = cell.map(
        (at, axis) => Math.min(whole[axis], (at + end) * grid.steps[axis]) - end,
      );
      return where(row, column);
    });
    const which = first === last ? first : `farthest from 0 of ${first} to ${last}`;
    const box = [cell[1] * w, cell[0] * tall, w, tall];
    return heatCell(value, grid.limit, box, `${which}: ${figure(value)}`);
  });
  const group = svg("g", { class: "tl-heat" }, ...cells);
  group.append(svg("rect", { class: "tl-heat-border", width, height }));
  return group;
}

function heatCell(value: Cell, limit: number, box: number[], tip: string): SVGElement[] {
  const [x, y, width, height] = box;
  const isNumber = typeof value === "number";
  const strength = isNumber ? Math.abs(value) / (limit || 1) : 1;
  const kind = isNumber ? (value < 0 ? "tl-below" : "tl-above") : "tl-not-finite";
  // The floor keeps a small number apart from a true zero, and the ceiling keeps text legible.
  const opacity = strength && (0.06 + 0.74 * strength).toFixed(2);
  const parts: SVGElement[] = [
    svg("rect", { class: kind, x, y, width, height, "fill-opacity": opacity, "data-tip": tip }),
  ];
  if (width >= 50 && height >= 16) {
    const middle = { x: x + width / 2, y: y + height / 2 + 4 };
    const ink = isNumber ? (value ? "" : "tl-faint") : "tl-inverse";
    parts.push(svg("text", { class: `tl-heat-text ${ink}`, ...middle }, figure(value, 3)));
  } else if (!isNumber) {
    const d = `M${x} ${y}l${width} ${height}m0 ${-height}l${-width} ${height}`;
    parts.push(svg("path", { class: "tl-cross", d }));
  }
  return parts;
}

function rowCount(grid: Grid): number {
  return grid.cells.split(" ").length / grid.columns;
}

/** Cells wide enough for their numbers if there is space, and square ones if not. */
function cellSize(grid: Grid, space: number): [number, number] {
  const rows = rowCount(grid);
  const longest = Math.max(...unpack(grid.cells).map((value) => figure(value, 3).length));
  const wide = Math.max(50, 6.7 * longest + 5);
  // A cell that stands for a block must not print its number as if it were an element's.
  if (grid.columns * wide <= space * 1.15 && rows <= 10 && grid.steps[0] * grid.steps[1] === 1) {
    return [wide, 22];
  }
  const side = Math.max(3, Math.min(16, Math.floor(space / Math.max(grid.columns, rows * 1.3))));
  return [side, rows === 1 ? 16 : grid.columns === 1 ? Math.min(side, 96 / rows) : side];
}

/** A tensor for reading: its numbers if it is small, and else a heat map. */
export function tensorView(tensor: Tensor, space: number): HTMLElement {
  const { grid } = tensor;
  if (!grid || (tensor.lines.length === 1 && tensor.shape.length < 2)) {
    return h("span", { class: "tl-numbers" }, tensor.text ?? tensor.lines.join(" "));
  }
  const [w, tall] = cellSize(grid, space);
  const [width, height] = [w * grid.columns, tall * rowCount(grid)];
  const label = tensor.text ?? `heat map, ${tensor.lines.join(", ")}`;
  const cells = tensorCells(grid, width, height, tensor.shape);
  const picture = svg("svg", { width, height, role: "img", "aria-label": label }, cells);
  return div("tl-tensor", picture, w < 50 && scale(grid.limit, tensor.lines[1]));
}

/** None, zero and other numbers, each with a look of its own. */
export function gradientView(gradient: Tensor | null, space: number): HTMLElement {
  if (gradient === null) {
    return pill("None", "tl-none");
  }
  if (gradient.zero) {
    return div(
      "tl-gradient",
      h("span", { class: "tl-numbers" }, gradient.text ?? "0"),
      " ",
      pill(gradient.shape.length ? "all zero" : "zero"),
    );
  }
  const norm = gradient.norm && div("tl-scale", `norm ${gradient.norm}`);
  return div("tl-gradient", tensorView(gradient, space), norm);
}

function scale(limit: number, range?: string): HTMLElement {
  const bar = h("span", {
    class: "tl-ramp",
    "data-tip": `from ${figure(-limit)} through 0 to ${figure(limit)}`,
  });
  const words = range?.includes("…") ? `range ${range}` : (range ?? `±${figure(limit, 3)}`);
  return div("tl-scale", bar, words);
}

/** A Jacobian, with a line between the blocks that its first axes make. */
export function matrixView(matrix: Matrix, target: string, source: string, isBatched = false) {
  const { grid, rowShape, columnShape } = matrix;
  const [w, tall] = cellSize(grid, 420);
  const [width, height] = [w * grid.columns, tall * rowCount(grid)];
  // In a batch, the columns belong to whichever example the row is of.
  const columnName = (position: number[], example: number | "i" = "i") =>
    indexed(source, isBatched ? [example, ...position] : position);
  const where: Where = (row, column) => {
    const position = unravel(row, rowShape);
    return `∂${indexed(target, position)}/∂${columnName(unravel(column, columnShape), position[0])}`;
  };
  const down = ticks(rowShape, height, 14, (position) => indexed(target, position));
  const space = 6.7 * columnName(columnShape).length;
  const isNarrow = w >= 50 && space > w;
  const across = isNarrow
    ? ticks(columnShape, width, w, (position) => `…${columnName(position).slice(source.length)}`)
    : ticks(columnShape, width, space, columnName);
  const left = 10 + 6.7 * Math.max(...down.map(({ label }) => label.length));
  const body = svg(
    "g",
    { transform: `translate(${left} 18)` },
    heatCells(grid, width, height, where, [rowShape, columnShape].map(product)),
    ...down.map(({ at, label }) => tick(-6, at + 4, label, "tl-end")),
    ...across.map(({ at, label }) => tick(at, -6, label)),
    ...blockEdges(rowShape, height).map((y) =>
      svg("path", { class: "tl-block", d: `M0 ${y}h${width}` }),
    ),
    ...blockEdges(columnShape, width).map((x) =>
      svg("path", { class: "tl-block", d: `M${x} 0v${height}` }),
    ),
  );
  const label = `matrix of ∂${target}/∂${source}`;
  const size = { width: left + width + 24, height: height + 20, role: "img", "aria-label": label };
  return div("tl-tensor", svg("svg", size, body), w < 50 && scale(grid.limit));
}

function indexed(symbol: string, position: (number | string)[]): string {
  return position.length ? `${symbol}[${position.join(",")}]` : symbol;
}

/** Labels along one side: for each element if they fit, else for each block, else for a few. */
function ticks(shape: number[], length: number, space: number, name: (at: number[]) => string) {
  const byElement = product(shape) * space <= length || shape.length < 2;
  const count = byElement ? product(shape) : shape[0];
  const every = Math.max(1, Math.ceil((count * space) / length));
  return Array.from({ length: Math.min(64, Math.ceil(count / every)) }, (_, k) => ({
    at: ((k * every + 0.5) * length) / count,
    label: name(byElement ? unravel(k * every, shape) : [k * every]),
  }));
}

function blockEdges(shape: number[], length: number): number[] {
  const blocks = shape.length > 1 && product(shape.slice(1)) > 1 && shape[0] <= 32 ? shape[0] : 1;
  return Array.from({ length: blocks - 1 }, (_, i) => ((i + 1) * length) / blocks);
}
