/** The inspector as an anywidget, for front ends that lack the lab extension. */
import type { Render } from "@anywidget/types";
import { PAGE } from "./generated/page";
import { showInspector } from "./inspector/inspector";
import type { Question, Reply } from "./inspector/types";
import { answerFor } from "./widget-bridge";

const render: Render = ({ model, el }) => {
  const waiting = new Map<number, (reply: Reply) => void>();
  model.on("msg:custom", ({ id, reply }: { id: number; reply: Reply }) => {
    waiting.get(id)?.(reply);
    waiting.delete(id);
  });
  const ask = (request: Question) =>
    new Promise<Reply>((resolve) => {
      const id = Math.random(); // every view of this widget receives every answer
      waiting.set(id, resolve);
      model.send({ id, request });
    });
  const view = JSON.parse(new TextDecoder().decode(model.get("view")));
  return view.scenes ? showInspector(el, view, { ask, page: PAGE }) : answerFor(view.live, ask);
};

export default { render };
