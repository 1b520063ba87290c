/** Building elements. Data only ever becomes text or the value of an attribute named here. */

type Child = Node | string | number | null | undefined | false;
type Attributes = Record<string, string | number | boolean | undefined>;

function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) {
      element.setAttribute(name, String(value));
    }
  }
  put(element, ...children);
  return element;
}

/** Replace an element's children. */
export function put(element: Element, ...children: Child[]): void {
  const shown = children.filter((child) => child || child === 0);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
}

export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<K extends keyof SVGElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElementTagNameMap[K] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function div(className: string, ...children: Child[]): HTMLDivElement {
  return h("div", { class: className }, ...children);
}

export function pill(text: Child, className = "", attributes: Attributes = {}): HTMLElement {
  return h("span", { class: `tl-pill ${className}`, ...attributes }, text);
}

/** A label on the axis of a chart. */
export function tick(x: number, y: number, text: string, className = ""): SVGTextElement {
  return svg("text", { class: `tl-tick ${className}`, x, y }, text);
}

export function button(content: Child, action: () => void, attributes: Attributes = {}) {
  const element = h("button", { type: "button", class: "tl-button", ...attributes }, content);
  element.addEventListener("click", action);
  return element;
}

/** A button that is only a small drawing, given as a path in a 16 by 16 box. */
export function iconButton(label: string, path: string, action: () => void) {
  const icon = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: path }));
  return button(icon, action, { class: "tl-button tl-icon", "aria-label": label, title: label });
}

/** A button whose work a key does too, so that Tab need not stop at it. */
export function withShortcut(key: string, element: HTMLElement): HTMLElement {
  element.title += ` (${key})`;
  element.tabIndex = -1;
  return element;
}

/** Make any element answer to a click, Enter and Space. */
export function onPress(element: Element, action: () => void): void {
  element.addEventListener("click", action);
  element.addEventListener("keydown", (event) => {
    const { key, shiftKey, ctrlKey } = event as KeyboardEvent;
    if ((key === "Enter" || key === " ") && !shiftKey && !ctrlKey) {
      event.preventDefault();
      action();
    }
  });
}

/** A sentence in which `code` stands between backticks. */
export function prose(text: string): Child[] {
  return text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

export function table(className: string, heads: string[], rows: HTMLElement[]): HTMLElement {
  const head = h("tr", {}, ...heads.map((word) => h("th", { scope: "col" }, word)));
  const body = h("table", { class: className }, h("thead", {}, head), h("tbody", {}, ...rows));
  return div("tl-scroll", body);
}
