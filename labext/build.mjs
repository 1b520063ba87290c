// Builds the inspector for its homes outside the lab extension: the widget, an output's own
// HTML and the offline page.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const STATIC = "pyext/tapelab/static";

/** Minified, with the licence of each package that is in it. */
function bundle(entry, format = "esm") {
  const options = { bundle: true, minify: true, format, write: false, metafile: true };
  const { outputFiles, metafile } = buildSync({ entryPoints: [entry], ...options });
  const inputs = Object.entries(Object.values(metafile.outputs)[0].inputs);
  const used = inputs.filter(([, input]) => input.bytesInOutput > 0);
  const names = new Set(used.flatMap(([path]) => path.match(/(?<=node_modules\/)[^/]+/) ?? []));
  const licence = (name) => readFileSync(`node_modules/${name}/LICENSE`, "utf8");
  return (
    outputFiles[0].text + [...names].map((name) => `/* ${name}\n${licence(name)}*/\n`).join("")
  );
}

const css = bundle("labext/style/inspector.css");
// The data comes first, because only the first TAPELAB_DATA is filled in.
const page = `<!doctype html>
<html lang="en"><meta charset="utf-8"><title>tapelab</title>
<meta name="viewport" content="width=device-width">
<script type="application/json" id="data">TAPELAB_DATA</script>
<style>body{max-width:1100px;margin:16px auto;padding:0 16px}
[data-jp-theme-light=false]{--jp-layout-color0:#111;--jp-content-font-color1:#fff;background:#111;color-scheme:dark}
${css}</style>
<body><script type="module">${bundle("labext/src/page.ts")}</script></body></html>
`;

mkdirSync(STATIC, { recursive: true });
mkdirSync("labext/src/generated", { recursive: true });
writeFileSync(`${STATIC}/page.html`, page);
writeFileSync(`${STATIC}/inspector.css`, css);
// The download button needs the page too, with or without a kernel.
writeFileSync("labext/src/generated/page.ts", `export const PAGE = ${JSON.stringify(page)};\n`);
writeFileSync(`${STATIC}/widget.js`, bundle("labext/src/widget.ts"));
writeFileSync(`${STATIC}/widget-loader.js`, bundle("labext/src/widget-loader.ts"));
writeFileSync(`${STATIC}/embedded.js`, bundle("labext/src/embedded.ts", "iife"));
// Handouts carry their own MathJax, with its licence at its head.
const mathjax = (file) => readFileSync(`node_modules/mathjax/${file}`, "utf8");
writeFileSync(
  `${STATIC}/mathjax.js`,
  `/* MathJax, by the MathJax Consortium.\n${mathjax("LICENSE")}*/\n${mathjax("es5/tex-svg-full.js")}`
    // It goes inside a script element.
    .replace(/<(?=\/script|!--)/g, "\\x3c"),
);
// Graphviz, for a kernel that runs in a browser. The file has its notices at its head.
copyFileSync("node_modules/@viz-js/viz/dist/viz-global.js", `${STATIC}/viz.js`);
