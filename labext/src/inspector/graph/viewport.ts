/** Panning and zooming a drawing. */
import { div, iconButton, svg, withShortcut } from "../dom";
import { asOneStop } from "../one-stop";
import type { Box } from "../types";

/** A drawing's text is 12 px. It opens at 11 px or more, or down to 9 if it is then whole. */
const [SMALLEST_WHOLE, LEGIBLE, LARGEST, LARGEST_FULL_SCREEN] = [0.74, 0.92, 1.25, 2.6];
/** Of the window's height, what the notebook and the rest of the inspector need. */
const [AROUND, LOWEST, TALLEST, MARGIN] = [378, 260, 700, 16];
/** The frame grows past the window to here, if the drawing is then whole. */
const GROWN = 620;
/** A full screen cannot grow, and what was whole in the notebook should stay whole. */
const SMALLEST_WHOLE_FULL_SCREEN = 0.55;
/** The details have the numbers, so the drawing beside them need only show its paths. */
const SMALLEST_BESIDE_DETAILS = 0.64;

export class Viewport {
  readonly layer = svg("g", { class: "tl-layer" });
  readonly element: HTMLElement;
  readonly buttons: HTMLElement[];
  private bars = [div("tl-bar tl-across"), div("tl-bar tl-down")];
  private size = [1, 1];
  private transform = { x: 0, y: 0, scale: 1 };
  private opening: Box = [0, 0, 0, 0];
  private followed: Box | null = null;
  private isZoomed = false;
  private lastSize = "";

  constructor(
    private around = AROUND,
    private grown = GROWN,
  ) {
    const canvas = svg("svg", { role: "group", "aria-label": "The recorded graph" }, this.layer);
    this.element = div("tl-canvas", canvas, ...this.bars);
    const tools: [keys: string, label: string, icon: string, action: () => void][] = [
      ["-", "Zoom out", "M3 7h10v2H3z", () => this.zoom(1 / 1.25)],
      ["+=", "Zoom in", "M3 7h4V3h2v4h4v2H9v4H7V9H3z", () => this.zoom(1.25)],
      ["0", "Fit", "M1 3h14v10H1zM2.5 4.5v7h11v-7zM5 6.5h6v3H5z", () => this.fit()],
    ];
    this.buttons = tools.map(([keys, ...rest]) => withShortcut(keys[0], iconButton(...rest)));
    this.element.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (!ctrlKey && !metaKey) {
        tools.find(([keys]) => [...keys].includes(key))?.[3]();
      }
    });
    new ResizeObserver(() => this.onResize()).observe(this.element);
    this.element.addEventListener("pointerdown", (event) => this.drag(event));
    this.element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  /** `opening` is what to begin with, if not all of the drawing fits. */
  show(size: number[], opening: Box, ...parts: SVGElement[]): void {
    [this.size, this.opening, this.followed] = [size.map(Number), opening, null];
    this.layer.replaceChildren(...parts);
    this.start();
  }

  /** Give these parts of the drawing one Tab stop. The one that has the focus stays in view. */
  makeOneStop(parts: SVGElement[], places: { box: Box }[], isSideways = false) {
    parts.forEach((part, i) =>
      part.addEventListener("keyup", ({ key }) => key === "Tab" && this.reveal(places[i].box)),
    );
    return asOneStop(parts, (i) => this.reveal(places[i].box), isSideways);
  }

  keepInView(box: Box | null): void {
    this.followed = box;
    if (box) {
      this.reveal(box);
    }
  }

  /** The top of a frame that has grown is out of sight while the formula below it is read. */
  keepNearFormula(): void {
    const { clientHeight } = this.element;
    const { x, scale } = this.transform;
    const hidden = clientHeight - this.tallest;
    if (hidden > 0 && !this.isZoomed && !this.isFullScreen) {
      const centred = (clientHeight - this.size[1] * scale) / 2;
      const lowered = this.followed ? hidden + MARGIN - this.followed[1] * scale : centred;
      this.move(x, Math.max(centred, lowered), scale);
    }
  }

  /** If a box is not well within view, pan to put it in the middle, with its neighbours. */
  reveal(box: Box): void {
    const { scale } = this.transform;
    const available = [this.element.clientWidth, this.element.clientHeight];
    const [x, y] = [this.transform.x, this.transform.y].map((offset, axis) => {
      const [near, length] = [offset + box[axis] * scale, box[axis + 2] * scale];
      const spare = Math.max(0, Math.min(60, (available[axis] - length) / 2));
      const isInside = near >= spare && near + length <= available[axis] - spare;
      const middle = offset - near + Math.max(0, available[axis] - length) / 2;
      return isInside ? offset : this.bounded(middle, available[axis], this.size[axis] * scale);
    });
    if (available[0]) {
      this.move(x, y, scale);
    }
  }

  /** No blank space on one side while the drawing is cut on the other. */
  private bounded(offset: number, space: number, length: number): number {
    return length <= space ? (space - length) / 2 : Math.min(0, Math.max(space - length, offset));
  }

  /** What the window has room for, together with the formula. */
  private get tallest(): number {
    return Math.min(TALLEST, Math.max(LOWEST, window.innerHeight - this.around));
  }

  private get isFullScreen(): boolean {
    return !!document.fullscreenElement?.contains(this.element);
  }

  private onResize(): void {
    const { clientWidth, clientHeight } = this.element;
    const wasFullScreen = this.lastSize.startsWith("true");
    const space = [this.isFullScreen, clientWidth, clientHeight].join();
    if (clientWidth && space !== this.lastSize) {
      const isKept = this.isZoomed && wasFullScreen === this.isFullScreen;
      this.lastSize = space;
      return isKept ? this.keepInView(this.followed) : this.start();
    }
  }

  /** Fit the drawing, unless it could then not be read. */
  private start(): void {
    const { element, isFullScreen, tallest } = this;
    // Details take space from the side, which must not change the height under the pointer.
    const width = element.parentElement?.clientWidth ?? 0;
    element.style.height = "";
    const space = isFullScreen ? element.clientHeight : tallest;
    const grown = isFullScreen ? 0 : Math.min(LEGIBLE, this.fitting(width, this.grown));
    const whole = Math.max(this.fitting(width, space), grown);
    const isWhole = whole >= (isFullScreen ? SMALLEST_WHOLE_FULL_SCREEN : SMALLEST_WHOLE);
    const scale = isWhole ? whole : LEGIBLE;
    const needed = this.size[1] * scale;
    const height = Math.max(150, isWhole ? needed : 0, Math.min(tallest, needed + MARGIN));
    element.style.height = isFullScreen ? "" : `${Math.ceil(height)}px`;
    const besideDetails = Math.min(scale, element.clientWidth / this.size[0]);
    this.centre(besideDetails >= SMALLEST_BESIDE_DETAILS ? besideDetails : scale);
    this.isZoomed = false;
    this.reveal(this.followed ?? this.opening);
  }

  private fitting(width: number, height: number): number {
    const largest = this.isFullScreen ? LARGEST_FULL_SCREEN : LARGEST;
    return Math.min(largest, width / this.size[0], height / this.size[1]);
  }

  private fit(): void {
    this.centre(this.fitting(this.element.clientWidth, this.element.clientHeight));
    this.isZoomed = true;
  }

  private centre(scale: number): void {
    const x = this.bounded(0, this.element.clientWidth, this.size[0] * scale);
    const y = (this.element.clientHeight - this.size[1] * scale) / 2;
    this.move(x, y, scale);
  }

  private zoom(
    factor: number,
    cx = this.element.clientWidth / 2,
    cy = this.element.clientHeight / 2,
  ) {
    const { x, y, scale } = this.transform;
    const by = Math.min(4, Math.max(0.05, scale * factor)) / scale;
    this.move(cx - (cx - x) * by, cy - (cy - y) * by, scale * by);
    this.isZoomed = true;
  }

  private move(x: number, y: number, scale: number): void {
    this.transform = { x, y, scale };
    this.layer.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    // As a scroll bar would, each shows which part of the drawing is in view.
    [this.element.clientWidth, this.element.clientHeight].forEach((space, axis) => {
      const [length, offset] = [this.size[axis] * scale, [x, y][axis]];
      const [before, after] = [-offset, offset + length - space].map((cut) => Math.max(0, cut));
      const { style } = this.bars[axis];
      this.bars[axis].hidden = Math.max(before, after) <= 8;
      style.setProperty("--tl-before", `${(100 * before) / length}%`);
      style.setProperty("--tl-after", `${(100 * after) / length}%`);
    });
  }

  /** A plain wheel scrolls the notebook, and a sideways one pans. With Ctrl it zooms. */
  private onWheel(event: WheelEvent): void {
    const { x, y, scale } = this.transform;
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const { left, top } = this.element.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      event.preventDefault();
      const space = this.element.clientWidth;
      this.move(this.bounded(x - event.deltaX, space, this.size[0] * scale), y, scale);
    }
  }

  private drag(down: PointerEvent): void {
    const { x, y, scale } = this.transform;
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
