/** The inspector as the whole of an offline HTML file. */
import { showInspector } from "./inspector/inspector";

showInspector(document.body, JSON.parse(document.getElementById("data")?.textContent ?? ""), {});
