/** The Persistence tab: the same run on a plain tape and on a persistent one. */
import { div, h, pill, put, svg, tick } from "./dom";
import { byteCount } from "./format";
import type { Model } from "./model";
import { realRunMark } from "./overview";
import type { Call, Column, Comparison } from "./types";

const [WIDTH, HEIGHT, TOP, BOTTOM, FORWARD] = [340, 122, 22, 22, 120];

export function persistenceTab(model: Model): HTMLElement {
  const panel = div("tl-persistence-tab");
  model.follow(["scene"], () => {
    const comparison = model.view.tapes[model.scene.tape!];
    const { columns = [], note = "Nothing was computed, so there is nothing to ask." } =
      comparison ?? {};
    const most = Math.max(
      1,
      ...columns.flatMap((column) => [...column.forward, ...levels(column)]),
    );
    put(
      panel,
      div("tl-tapes", ...columns.map((column) => drawColumn(comparison, column, most))),
      div("tl-hint", note),
    );
  });
  return panel;
}

function drawColumn(comparison: Comparison, column: Column, most: number): HTMLElement {
  const isTheirs = column.persistent === comparison.persistent;
  const heading = div(
    "tl-heading",
    `persistent=${column.persistent ? "True" : "False"} `,
    isTheirs && pill("as in your code"),
    " ",
    realRunMark(),
  );
  const calls = h("ol", { class: "tl-calls" }, ...column.calls.map(drawCall));
  const chart = div(
    "tl-timeline",
    div("tl-caption", "Memory that the tape holds"),
    timeline(column, most),
  );
  return h(
    "section",
    { class: "tl-tape", "data-persistent": column.persistent },
    heading,
    calls,
    chart,
  );
}

function drawCall(call: Call): HTMLElement {
  const results = call.results.map(([name, text]) =>
    div("tl-result", `${name}: `, h("b", {}, text)),
  );
  return h(
    "li",
    { class: call.imagined ? "tl-not-called" : undefined },
    div("tl-call", h("code", {}, call.code), " ", call.imagined && pill("what would happen")),
    call.error && div("tl-error", call.error),
    ...results,
    call.resultsLeftOut > 0 && div("tl-caption", `and ${call.resultsLeftOut} more`),
  );
}

/** What the tape holds after each call, and after `del`. */
function levels(column: Column): number[] {
  return [...column.calls.map((call) => call.bytes), column.afterDel];
}

function timeline(column: Column, most: number): SVGElement {
  const floor = HEIGHT - BOTTOM;
  const toY = (bytes: number) => floor - (bytes / most) * (floor - TOP);
  const run = FORWARD / column.forward.length;
  const stairs = column.forward.map((bytes) => `V${toY(bytes)}h${run}`).join("");
  const full = column.forward[column.forward.length - 1];
  const after = levels(column);
  const slot = (WIDTH - FORWARD) / after.length;
  const names = after.map((_, i) => (i === after.length - 1 ? "del" : `call ${i + 1}`));
  const bars = after.flatMap((bytes, i) => {
    const x = FORWARD + i * slot;
    const height = Math.max(1, floor - toY(bytes));
    const tip = `after ${names[i]}: ${byteCount(bytes)}`;
    const hasSpace = slot > 50 || i === 0 || i === after.length - 1;
    return [
      svg("rect", {
        class: "tl-held",
        x: x + 3,
        y: floor - height,
        width: slot - 3,
        height,
        "data-tip": tip,
      }),
      hasSpace && tick(x + slot / 2, toY(bytes) - 5, byteCount(bytes), "tl-amount"),
      hasSpace &&
        tick(x + slot / 2, HEIGHT - 6, slot > 70 ? `after ${names[i]}` : names[i], "tl-words"),
    ];
  });
  const summary = after.map((bytes, i) => `after ${names[i]} ${byteCount(bytes)}`).join(", ");
  return svg(
    "svg",
    {
      class: "tl-chart",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": `After the forward pass ${byteCount(full)}, ${summary}`,
    },
    svg("path", { class: "tl-held", d: `M0 ${floor}${stairs}V${floor}z` }),
    tick(FORWARD, toY(full) - 5, byteCount(full), "tl-amount tl-end"),
    tick(FORWARD / 2, HEIGHT - 6, "forward pass", "tl-words"),
    ...bars,
    svg("path", { class: "tl-axis", d: `M0 ${floor}H${WIDTH}` }),
  );
}
