/** Panning and zooming a drawing. */
import { div, iconButton, svg } from "./dom";
import type { Box } from "./types";

const [TALLEST, LARGEST_FIT, SMALLEST_START] = [700, 1.3, 0.6];

export class Viewport {
  readonly layer = svg("g", { class: "tl-layer" });
  readonly element: HTMLElement;
  readonly buttons: HTMLElement[];
  private size = [1, 1];
  private place = { x: 0, y: 0, scale: 1 };
  private wasMoved = false;

  constructor() {
    const canvas = svg("svg", { role: "group", "aria-label": "The recorded graph" }, this.layer);
    this.element = div("tl-canvas", canvas);
    this.buttons = [
      iconButton("Zoom out", "M3 7h10v2H3z", () => this.zoom(1 / 1.25)),
      iconButton("Zoom in", "M3 7h4V3h2v4h4v2H9v4H7V9H3z", () => this.zoom(1.25)),
      iconButton("Fit", "M2 2h5v2H4v3H2zM9 2h5v5h-2V4H9zM2 9h2v3h3v2H2zM12 9h2v5H9v-2h3z", () =>
        this.fit(),
      ),
    ];
    new ResizeObserver(() => this.wasMoved || this.start()).observe(this.element);
    this.element.addEventListener("pointerdown", (event) => this.drag(event));
    this.element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  show(size: number[], ...parts: SVGElement[]): void {
    this.size = size.map(Number);
    this.layer.replaceChildren(...parts);
    this.start();
  }

  /** Pan just far enough to bring a box into view. */
  reveal(box: Box): void {
    const { x, y, scale } = this.place;
    const shift = (start: number, length: number, offset: number, room: number) => {
      const [near, far] = [offset + start * scale, offset + (start + length) * scale];
      return near < 0 ? 24 - near : far > room ? room - far - 24 : 0;
    };
    const { clientWidth, clientHeight } = this.element;
    const [dx, dy] = [
      shift(box[0], box[2], x, clientWidth),
      shift(box[1], box[3], y, clientHeight),
    ];
    if (clientWidth && (dx || dy)) {
      this.move(x + dx, y + dy, scale);
    }
  }

  /** Fit the drawing, unless it could then not be read; in that case show where it begins. */
  private start(): void {
    const [width, height] = this.size;
    const across = Math.min(this.largest, this.element.clientWidth / width);
    const scale = Math.max(Math.min(across, (TALLEST - 16) / height), SMALLEST_START);
    this.element.style.height = `${Math.round(Math.max(120, Math.min(TALLEST, height * scale + 16)))}px`;
    this.centre(scale);
    this.wasMoved = false;
  }

  /** A small drawing is enlarged, but not until it fills the screen. */
  private get largest(): number {
    return Math.min(LARGEST_FIT, Math.max(1, 400 / this.size[1]));
  }

  private fit(): void {
    const { clientWidth, clientHeight } = this.element;
    this.centre(Math.min(this.largest, clientWidth / this.size[0], clientHeight / this.size[1]));
  }

  private centre(scale: number): void {
    const x = (this.element.clientWidth - this.size[0] * scale) / 2;
    const y = (this.element.clientHeight - this.size[1] * scale) / 2;
    this.move(x, Math.max(0, y), scale);
  }

  private zoom(
    factor: number,
    cx = this.element.clientWidth / 2,
    cy = this.element.clientHeight / 2,
  ) {
    const { x, y, scale } = this.place;
    const by = Math.min(4, Math.max(0.05, scale * factor)) / scale;
    this.move(cx - (cx - x) * by, cy - (cy - y) * by, scale * by);
  }

  private move(x: number, y: number, scale: number): void {
    this.place = { x, y, scale };
    this.wasMoved = true;
    this.layer.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  /** A plain wheel scrolls the notebook; with Ctrl, as a pinch sends it, it zooms. */
  private onWheel(event: WheelEvent): void {
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const { left, top } = this.element.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    }
  }

  private drag(down: PointerEvent): void {
    const { x, y, scale } = this.place;
    const done = new AbortController();
    const onMove = (event: PointerEvent) => {
      const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
      // Capturing only once it is a drag leaves a click to the node under the pointer.
      if (Math.hypot(dx, dy) > 4 || this.element.hasPointerCapture(down.pointerId)) {
        this.element.setPointerCapture(down.pointerId);
        this.move(x + dx, y + dy, scale);
      }
    };
    if (down.button === 0) {
      window.addEventListener("pointermove", onMove, done);
      window.addEventListener("pointerup", () => done.abort(), done);
      window.addEventListener("pointercancel", () => done.abort(), done);
    }
  }
}
