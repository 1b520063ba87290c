/** The inspector in an output's own HTML, for Colab and VS Code. It outlives the kernel. */
import { decompressed } from "./inspector/compression";
import { showInspector } from "./inspector/inspector";
import type { Question, Reply } from "./inspector/types";
import { askThroughWidget, NO_ANSWER } from "./widget-bridge";

interface Colab {
  kernel: {
    invokeFunction(name: string, args: unknown[], more: object): Promise<{ data: Bundle }>;
  };
}
type Bundle = { "application/json": Reply };

function ask(question: Question): Promise<Reply> {
  const colab = (window as { google?: { colab?: Colab } }).google?.colab;
  if (!colab) {
    return askThroughWidget(question);
  }
  // Colab refuses a call from an output that was not made in this session.
  return colab.kernel
    .invokeFunction("tapelab.ask", [question], {})
    .then(({ data }) => data["application/json"])
    .catch(() => NO_ANSWER);
}

// VS Code has all outputs in one page, and each brings this script.
for (const container of document.querySelectorAll<HTMLElement>(".tl-embedded[data-view]")) {
  const view = decompressed(container.dataset.view!);
  delete container.dataset.view;
  if (document.querySelector("html[theme=dark], body.vscode-dark")) {
    container.dataset.jpThemeLight = "false";
    container.style.cssText = "--jp-layout-color0: #1e1e1e; --jp-content-font-color1: #fff";
  }
  container.replaceChildren();
  showInspector(container, view, { ask });
}
