/** Beside the question: where the node is used, and every number that the answer takes. */
import { div, h } from "../../dom";
import { figure, product, shapeText } from "../../format";
import { gradientView, tensorView } from "../../heat";
import { answerText } from "../answers/numbers";
import { unpacked } from "../marking";
import { isDone, type Outcome } from "../progress";
import type { Session } from "../session";
import type { Exercise, Numbers } from "../types";

const HEAT_MAP_WIDTH = 260;

/** null if no node is picked or visited. */
export function workingNumbers(session: Session): HTMLElement | null {
  const { current, visited, exercise } = session;
  const parts = [
    visited !== null && ofVisited(session, visited),
    current && ofTask(exercise, current),
  ];
  const attributes = { class: "tl-working", role: "group", "aria-label": "Numbers", tabindex: 0 };
  return parts.some(Boolean) ? h("div", attributes, ...parts) : null;
}

function ofTask({ nodes, picture }: Exercise, { node, task }: Outcome): HTMLElement {
  const arrows = "arrows" in picture ? picture.arrows : [];
  const users = arrows.filter(({ ends }) => ends[0] === node).map(({ ends }) => ends[1]);
  const uses = [...new Set(users)].map((user) => div("tl-heading", nodes[user].equation));
  const given =
    "given" in task
      ? task.given.map(([name, numbers]) => entry(name, numbersView(numbers)))
      : shapesAround(
          nodes,
          new Set([
            ...arrows.filter(({ ends }) => users.includes(ends[1])).flatMap(({ ends }) => ends),
          ]),
        );
  return div(
    "",
    uses.length > 0 &&
      div("tl-uses", div("tl-caption", `${nodes[node].symbol} is used in`), div("", ...uses)),
    div("tl-given", ...given),
  );
}

function shapesAround(nodes: Exercise["nodes"], some: Set<number>): HTMLElement[] {
  return [...some].map((i) =>
    entry(`shape of ${nodes[i].symbol}`, shapeText(nodes[i].tensor.shape)),
  );
}

function ofVisited({ exercise, progress }: Session, node: number): HTMLElement {
  const { symbol, derivative, tensor, gradient } = exercise.nodes[node];
  const isShown = gradient !== undefined && isDone(progress, node);
  return div(
    "tl-given tl-visited",
    entry(symbol, tensorView(tensor, HEAT_MAP_WIDTH)),
    isShown && entry(derivative, gradientView(gradient, HEAT_MAP_WIDTH)),
  );
}

function entry(name: string, numbers: HTMLElement | string): HTMLElement {
  return div("tl-entry", h("span", {}, `${name} = `), numbers);
}

/** A matrix in rows and columns, as on paper. Anything else as it could be typed. */
function numbersView(numbers: Numbers): HTMLElement {
  const answer = unpacked(numbers);
  if (answer?.shape.length !== 2) {
    return h("span", {}, answerText(answer));
  }
  const { shape, values } = answer;
  const columns = product(shape.slice(1));
  const row = (i: number) =>
    h(
      "tr",
      {},
      ...values.slice(i * columns, (i + 1) * columns).map((value) => h("td", {}, figure(value))),
    );
  return h("table", { class: "tl-matrix" }, ...Array.from({ length: shape[0] }, (_, i) => row(i)));
}
