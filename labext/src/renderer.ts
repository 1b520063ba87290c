/**
 * Draws the inspector from the JSON in a cell's output. It outranks the widget, so a saved
 * notebook needs no widget model, and it puts its questions to the kernel itself.
 */
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import type { ISessionContext } from "@jupyterlab/apputils";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import type { ICodeCellModel } from "@jupyterlab/cells";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import type { IRenderMime } from "@jupyterlab/rendermime-interfaces";
import type { JSONObject } from "@lumino/coreutils";
import { Widget } from "@lumino/widgets";
import { cellEditor } from "./cell-editor";
import { PAGE } from "./generated/page";
import { showInspector } from "./inspector/inspector";
import type { Finding, Question, Reply } from "./inspector/types";
import { followProgress } from "./progress/follow";
import { NO_ANSWER } from "./widget-bridge";

const MIME_TYPE = "application/vnd.tapelab.inspector+json";
const RANK = -100; // ipywidgets has -10, and wins a tie
const WIDGET_TYPE = "application/vnd.jupyter.widget-view+json";

class InspectorRenderer extends Widget implements IRenderMime.IRenderer {
  private recording?: string;

  constructor(private panel?: NotebookPanel) {
    super();
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const session = this.panel?.sessionContext;
    const { live } = (model.data[MIME_TYPE] ?? {}) as { live?: string };
    if (live !== undefined && live === this.recording) {
      return; // it has only lost its widget, or gained a verdict
    }
    this.recording = live;
    this.node.replaceChildren();
    showInspector(this.node, model.data[MIME_TYPE], {
      ask: session && ((question) => ask(session, question)),
      page: PAGE,
      editor: this.panel && cellEditor(this.panel, this.node),
      save: (findings) => save(model, findings),
    });
  }
}

function save(model: IRenderMime.IMimeModel, findings: Finding[]): void {
  const view = { ...(model.data[MIME_TYPE] as JSONObject), findings } as unknown as JSONObject;
  model.setData({ data: { ...model.data, [MIME_TYPE]: view } });
}

/** One comm per question: the kernel closes it with the answer, or with nothing. */
function ask(session: ISessionContext, question: Question): Promise<Reply> {
  const kernel = session.session?.kernel;
  return new Promise((resolve) => {
    if (!kernel || kernel.isDisposed) {
      return resolve(NO_ANSWER);
    }
    const comm = kernel.createComm("tapelab.ask");
    comm.onClose = ({ content: { data } }) =>
      resolve(Object.keys(data ?? {}).length ? (data as Reply) : NO_ANSWER);
    const giveUp = () => resolve(NO_ANSWER);
    comm.open(question as unknown as JSONObject).done.then(giveUp, giveUp);
  });
}

/** Here the widget is never shown, and saved, it would hide the picture in VS Code and Colab. */
function dropWidgets({ outputs }: ICodeCellModel): void {
  for (let i = 0; i < outputs.length; i++) {
    const { [WIDGET_TYPE]: widget, ...data } = outputs.get(i).data;
    if (widget && MIME_TYPE in data) {
      outputs.get(i).setData({ data });
    }
  }
}

function factory(panel?: NotebookPanel): IRenderMime.IRendererFactory {
  // Safe for untrusted notebooks: the inspector builds its own DOM and takes only text and numbers.
  return {
    safe: true,
    mimeTypes: [MIME_TYPE],
    createRenderer: () => new InspectorRenderer(panel),
  };
}

export const rendererPlugin: JupyterFrontEndPlugin<void> = {
  id: "tapelab:renderer",
  description: "Draws the output of %%tape.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  activate: (app, rendermime: IRenderMimeRegistry) => {
    rendermime.addFactory(factory(), RANK);
    NotebookActions.executed.connect((_, { cell: { model } }) => {
      if (model?.type === "code") {
        dropWidgets(model as ICodeCellModel);
      }
    });
    app.docRegistry.addWidgetExtension("Notebook", {
      createNew: (panel: NotebookPanel) => {
        panel.content.rendermime.addFactory(factory(panel), RANK);
        followProgress(panel);
      },
    });
  },
};
