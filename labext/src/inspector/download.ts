/** Saving the picture as it is on screen, or the whole inspector as one file. */
import { h, svg } from "./dom";
import type { Model } from "./model";

const STYLES = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "opacity"];
STYLES.push(
  "display",
  "visibility",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
  "paint-order",
);
const PNG_SCALE = 2;

export function downloadMenu(model: Model, layer: SVGGElement): HTMLElement {
  const { page } = model.host;
  const makers: Record<string, () => Blob | Promise<Blob>> = {
    SVG: () => new Blob([standalone(model, layer)], { type: "image/svg+xml" }),
    PNG: () => png(standalone(model, layer)),
    DOT: () => new Blob([model.picture.dot], { type: "text/vnd.graphviz" }),
  };
  if (page) {
    // Inside a script element, only a "<" can end the data early.
    const data = () => JSON.stringify(model.view).replaceAll("<", "\\u003c");
    makers.HTML = () => new Blob([page.replace("TAPELAB_DATA", data)], { type: "text/html" });
  }
  const options = Object.keys(makers).map((form) => h("option", {}, form));
  const menu = h(
    "select",
    { "aria-label": "Download" },
    h("option", { value: "", hidden: true }, "Download"),
    ...options,
  );
  model.follow(["scene", "trail"], () =>
    options.slice(0, 2).forEach((option) => (option.disabled = !model.laidOut)),
  );
  menu.addEventListener("change", async () => {
    const form = menu.value;
    menu.value = "";
    const href = URL.createObjectURL(await makers[form]());
    h("a", { href, download: `tape.${form.toLowerCase()}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return menu;
}

/** The drawing, with the theme's styles written into it. */
function standalone(model: Model, layer: SVGGElement): string {
  const copy = layer.cloneNode(true) as SVGGElement;
  const originals = layer.querySelectorAll("*");
  copy.removeAttribute("transform");
  copy.querySelectorAll("*").forEach((element, i) => {
    const style = getComputedStyle(originals[i]);
    STYLES.forEach((name) => element.setAttribute(name, style.getPropertyValue(name)));
  });
  const [width, height] = model.laidOut!.size.map(Number);
  const fill = getComputedStyle(layer.closest(".tl-inspector")!).backgroundColor;
  const whole = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("rect", { width, height, fill }),
    copy,
  );
  return new XMLSerializer().serializeToString(whole);
}

async function png(drawing: string): Promise<Blob> {
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(drawing)}` });
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  canvas.getContext("2d")!.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
