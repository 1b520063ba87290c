/** The panel's place in JupyterLab and Notebook 7: its tab, commands and launcher card. */
import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker } from "@jupyterlab/notebook";
import { LabIcon } from "@jupyterlab/ui-components";
import { canWrap, wrap } from "./cells";
import { openCourse } from "./course";
import { TITLE, WatchPanel } from "./panel";

const SHOW = "tapelab:show-sidebar";
const OPEN_COURSE = "tapelab:open-course";
const WRAP = "tapelab:wrap-cell";

const tapeIcon = new LabIcon({
  name: "tapelab:tape",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">
    <path class="jp-icon3 jp-icon-selectable" fill="#616161" fill-rule="evenodd" d="M3 4h18a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2h-3l-1.5-3.5h-9L6 20H3a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2z
      M7.5 7.5a3 3 0 0 0 0 6h9a3 3 0 0 0 0-6z M7.5 9a1.5 1.5 0 1 1 0 3 1.5 1.5 0 0 1 0-3z
      M16.5 9a1.5 1.5 0 1 1 0 3 1.5 1.5 0 0 1 0-3z M8.5 18h7l.8 2H7.7z"/></svg>`,
});

export const sidebarPlugin: JupyterFrontEndPlugin<void> = {
  id: "tapelab:sidebar",
  description: "Lists what the gradient tapes of the active notebook are watching.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILauncher, ILayoutRestorer],
  activate: (
    app,
    tracker: INotebookTracker,
    palette: ICommandPalette | null,
    launcher: ILauncher | null,
    restorer: ILayoutRestorer | null,
  ) => {
    const panel = new WatchPanel(tracker, {
      openCourse: () => app.commands.execute(OPEN_COURSE),
      chooseKernel: () => app.commands.execute("notebook:change-kernel"),
      bringForward: (notebook) => notebook.isVisible || app.shell.activateById(notebook.id),
    });
    Object.assign(panel.title, { icon: tapeIcon, caption: TITLE });
    app.shell.add(panel, "right", { rank: 200 });
    restorer?.add(panel, panel.id);
    addCommands(app, tracker, panel);
    [SHOW, OPEN_COURSE, WRAP].forEach((command) =>
      palette?.addItem({ command, category: "tapelab" }),
    );
    launcher?.add({ command: OPEN_COURSE, category: "Other", args: { isLauncher: true } });
  },
};

function addCommands(app: JupyterFrontEnd, tracker: INotebookTracker, panel: WatchPanel): void {
  app.commands.addCommand(SHOW, {
    label: "Show Watched Variables",
    execute: () => app.shell.activateById(panel.id),
  });
  app.commands.addCommand(OPEN_COURSE, {
    label: ({ isLauncher }) => (isLauncher ? "tapelab Course" : "Open the tapelab Course"),
    caption: "Open the first lesson on gradient tapes",
    icon: ({ isLauncher }) => (isLauncher ? tapeIcon : undefined),
    execute: () => openCourse(app),
  });
  const activeCell = () =>
    app.shell.currentWidget === tracker.currentWidget ? tracker.activeCell : null;
  app.commands.addCommand(WRAP, {
    label: "Wrap This Cell in %%tape",
    isEnabled: () => canWrap(activeCell()),
    execute: () => {
      const cell = activeCell();
      return canWrap(cell) && wrap(cell);
    },
  });
}
