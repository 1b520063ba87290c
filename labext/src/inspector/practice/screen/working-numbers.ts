/** Beside the question: where the node is used, and every number that the answer takes. */
import { div, h } from "../../dom";
import { figure, shapeText } from "../../format";
import { gradientView, tensorView } from "../../heat";
import { answerText } from "../answers/numbers";
import { arrowsOf, usersOf } from "../arrows";
import { unpacked } from "../marking";
import { isDone, type Outcome } from "../progress";
import type { Session } from "../session";
import type { Exercise, Numbers } from "../types";

const HEAT_MAP_WIDTH = 260;

/** null if there is nothing to show. */
export function workingNumbers(session: Session): HTMLElement | null {
  const { current, visited, exercise } = session;
  const parts = [
    visited !== null && ofVisited(session, visited),
    current && ofTask(exercise, current),
  ];
  const attributes = { class: "tl-working", role: "group", "aria-label": "Numbers", tabindex: 0 };
  return parts.some((part) => part && part.textContent) ? h("div", attributes, ...parts) : null;
}

function ofTask(exercise: Exercise, { node, task }: Outcome): HTMLElement {
  const { nodes } = exercise;
  const users = usersOf(exercise, node);
  const uses = users.map((user) => div("tl-heading", nodes[user].equation));
  const operands = [...nodes.keys()].filter((i) =>
    usersOf(exercise, i).some((user) => users.includes(user)),
  );
  const shape = (i: number) =>
    entry(`shape of ${nodes[i].symbol}`, shapeText(nodes[i].tensor.shape));
  const given =
    "given" in task
      ? task.given.map(([name, numbers]) => entry(name, numbersView(numbers)))
      : [...new Set([...operands, ...users])].map(shape);
  const caption = div("tl-caption", `${nodes[node].symbol} is used in`);
  return div(
    "",
    uses.length > 0 && div("tl-uses", caption, div("", ...uses)),
    div("tl-given", ...given),
  );
}

function ofVisited({ exercise, progress }: Session, node: number): HTMLElement {
  const { symbol, derivative, tensor, gradient, contributions = [] } = exercise.nodes[node];
  const value = entry(symbol, tensorView(tensor, HEAT_MAP_WIDTH));
  if (gradient === undefined || !isDone(progress, node)) {
    return div("tl-visited", div("tl-given", value));
  }
  const terms = contributions.map(([arrow, text]) => {
    const user = exercise.nodes[arrowsOf(exercise)[arrow].ends[1]];
    return div(
      "tl-term",
      h("b", {}, text),
      h("span", { class: "tl-faint" }, " from "),
      user.equation,
    );
  });
  return div(
    "tl-visited",
    div("tl-given", value, entry(derivative, gradientView(gradient, HEAT_MAP_WIDTH))),
    terms.length > 1 && div("", div("tl-caption", "It is the sum of"), ...terms),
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
  const [[rows, columns], values] = [answer.shape, answer.values];
  const row = (i: number) =>
    h(
      "tr",
      {},
      ...values.slice(i * columns, (i + 1) * columns).map((value) => h("td", {}, figure(value))),
    );
  return h("table", { class: "tl-matrix" }, ...Array.from({ length: rows }, (_, i) => row(i)));
}
