/** The Gradients tab: a row for each source. */
import { div, h, prose, put, table } from "./dom";
import { shapeText, unpack } from "./format";
import { gradientView, matrixView, tensorView } from "./heat";
import type { Model } from "./model";
import { asOneStop } from "./one-stop";
import type { Finding, Row } from "./types";

const CHECK_SIGNS = { agrees: "✓", differs: "✗ The tape", unchecked: "Cannot check:" };

export function gradientsTab(model: Model): HTMLElement {
  const panel = div("tl-gradients-tab");
  model.follow(["scene", "whatIf"], () => {
    const { rows, rowsLeftOut, target } = model.content;
    const isJacobian = model.scene.method.includes("jacobian") && !model.state.whatIf;
    const last = target ? `${isJacobian ? "Jacobian" : "gradient"} of ${target}` : "gradient";
    const heads = ["source", "shape", "dtype", "value", last];
    const lines = rows.flatMap((row) => drawRow(model, row));
    put(
      panel,
      rows.length > 0 && table("tl-rows", heads, lines),
      rowsLeftOut > 0 && div("tl-hint", `${rowsLeftOut} more sources are left out.`),
      div(
        "tl-caption",
        rows.length ? "Select a row to light up its paths in the graph." : "There are no sources.",
      ),
    );
    asOneStop([...panel.querySelectorAll<HTMLElement>(".tl-row :is(button, summary)")]);
  });
  model.follow(["scene", "whatIf", "traced"], () => {
    for (const line of panel.querySelectorAll<HTMLElement>(".tl-row")) {
      line.classList.toggle("tl-lit", line.dataset.value === String(model.state.traced));
    }
  });
  return panel;
}

function drawRow(model: Model, row: Row): HTMLElement[] {
  const name = h("button", { type: "button", class: "tl-link" }, row.name); // for the keyboard
  const findings = model.state.whatIf ? [] : row.findings;
  const signs = findings.slice(0, 1).map((i) => sign(model.view.findings[i]));
  const line = h(
    "tr",
    { class: "tl-row", "data-name": row.name, "data-value": row.value ?? undefined },
    h("th", { scope: "row" }, name, ...signs, row.layer && div("tl-caption", `in ${row.layer}`)),
    h("td", {}, shapeText(row.tensor.shape)),
    h("td", {}, row.tensor.dtype),
    h("td", {}, tensorView(row.tensor, row.matrix ? 110 : 210)),
    h("td", {}, ...answer(model, row)),
  );
  line.addEventListener("click", () => {
    model.set({ tab: "graph", trail: [0], traced: row.value, selected: row.value, step: null });
  });
  // A finding stands under the first row that it concerns. The others only have its sign.
  const remarks = findings
    .filter((i) => row === model.content.rows.find((one) => one.findings.includes(i)))
    .map((i) => model.view.findings[i])
    .map(({ severity, message }) => h("div", { "data-severity": severity }, ...prose(message)));
  if (row.check && !model.state.whatIf) {
    const [verdict, text] = row.check;
    remarks.push(
      h("div", { "data-verdict": verdict }, ...prose(`${CHECK_SIGNS[verdict]} ${text}.`)),
    );
  }
  const below = h("tr", { class: "tl-remarks" }, h("td", { colspan: 5 }, ...remarks));
  return remarks.length ? [line, below] : [line];
}

function sign({ severity, kind }: Finding): HTMLElement {
  const words = `${severity}: ${kind}`;
  const about = { role: "img", "aria-label": words, "data-tip": words, "data-severity": severity };
  return h("span", { class: "tl-row-sign", ...about }, severity === "problem" ? "!" : "i");
}

function answer(model: Model, row: Row): HTMLElement[] {
  const { target } = model.content;
  if (row.gradient === undefined) {
    return [h("span", { class: "tl-faint" }, model.scene.error ? "the call failed" : "not asked")];
  }
  if (row.matrix) {
    return [
      matrixView(row.matrix, target, row.name, model.scene.method === "batch_jacobian"),
      div("tl-caption", `shape ${shapeText(row.gradient!.shape)}`),
    ];
  }
  if (!row.elements) {
    return [gradientView(row.gradient, 210)];
  }
  const each = h(
    "details",
    {},
    h("summary", {}, `the sum of one gradient per element of ${target}`),
    matrixView(row.elements, target, row.name),
  );
  each.open = unpack(row.elements.grid.cells).length <= 12;
  each.addEventListener("click", (event) => event.stopPropagation());
  return [gradientView(row.gradient, 210), each];
}
