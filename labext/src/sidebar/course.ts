/** Opening the course, after copying it to the server if the student agrees. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Dialog, showDialog, showErrorMessage } from "@jupyterlab/apputils";
import type { ServiceManager } from "@jupyterlab/services";

const FIRST_LESSON = "01-a-first-tape.ipynb";
const FOLDER = "tapelab-course";
const COPY = `from tapelab.cli import main\nif main(["copy", "${FOLDER}"]): raise OSError("The folder cannot be written")`;

export async function openCourse(app: JupyterFrontEnd): Promise<void> {
  const path = (await findLesson(app.serviceManager)) ?? (await offerCopy(app.serviceManager));
  if (path) {
    await app.commands.execute("docmanager:open", { path });
  }
}

async function findLesson({ contents }: ServiceManager.IManager): Promise<string | null> {
  for (const folder of ["", `${FOLDER}/`, "notebooks/"]) {
    const file = await contents.get(folder + FIRST_LESSON, { content: false }).catch(() => null);
    if (file) {
      return file.path;
    }
  }
  return null;
}

async function offerCopy(services: ServiceManager.IManager): Promise<string | null> {
  const answer = await showDialog({
    title: "Copy the tapelab course?",
    body: `The lessons will go into a folder called ${FOLDER}. Nothing is overwritten.`,
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Copy and open" })],
  });
  if (!answer.button.accept) {
    return null;
  }
  const fault = await copyCourse(services).catch(String);
  const path = await findLesson(services);
  if (!path) {
    const remedy = `In a terminal, in the folder that Jupyter shows, run: tapelab copy ${FOLDER}`;
    await showErrorMessage("The course was not copied", fault ? `${fault}. ${remedy}` : remedy);
  }
  return path;
}

/** In a kernel of its own, which starts at the server's root. Gives the error, if any. */
async function copyCourse({ kernels }: ServiceManager.IManager): Promise<string> {
  const kernel = await kernels.startNew();
  try {
    const { content } = await kernel.requestExecute({ code: COPY, store_history: false }).done;
    return content.status === "error" ? content.evalue : "";
  } finally {
    await kernel.shutdown();
  }
}
