/** The inspector as the whole of an offline HTML file. */
import { showInspector } from "./inspector/inspector";

const view = JSON.parse(document.getElementById("data")?.textContent ?? "");
document.documentElement.dataset.jpThemeLight = String(!view.opening?.isDark);
showInspector(document.body, view, {});
