/** What the reader is looking at. The parts of the inspector change it and redraw from it. */
import type { At, Content, Host, LaidOut, Picture, Scene, Step, Summary, Tab, View } from "./types";

export interface State {
  tab: Tab;
  scene: number;
  /** The pictures that have been opened, outermost first. */
  trail: number[];
  /** null shows both passes finished. */
  step: number | null;
  /** Which round folded loops show when the passes are finished. null is the last. */
  round: number | null;
  /** A value whose details are shown. */
  selected: number | null;
  /** A source whose paths are lit. */
  traced: number | null;
  /** The line of a finding that was clicked. */
  cited: At;
  /** The kernel's answer to a what-if, in place of the real run. */
  whatIf: Content | null;
  /** What was asked, or why it has no answer. */
  banner: string;
}

const INITIAL = {
  trail: [0],
  step: null,
  round: null,
  selected: null,
  traced: null,
  cited: null,
  whatIf: null,
  banner: "",
};

export class Model {
  state: State;
  aroundRedrawing = (redraw: () => void) => redraw();
  private listeners: [(keyof State)[], () => void][] = [];

  constructor(
    readonly view: View,
    readonly host: Host,
    readonly onFault: (error: unknown) => void,
  ) {
    const tab = view.tab === "flow" ? "training" : view.tab;
    this.state = { ...INITIAL, ...view.opening, tab, scene: view.selected };
  }

  /** Call `draw` now, and again whenever one of these parts of the state changes. */
  follow(parts: (keyof State)[], draw: () => void): void {
    this.listeners.push([parts, draw]);
    draw();
  }

  set(change: Partial<State>): void {
    const before = this.state;
    const isNewScene = change.scene !== undefined && change.scene !== before.scene;
    const after = (this.state = { ...before, ...(isNewScene ? INITIAL : {}), ...change });
    try {
      const stale = this.listeners.filter(([parts]) => parts.some((p) => before[p] !== after[p]));
      this.aroundRedrawing(() => stale.forEach(([, draw]) => draw()));
    } catch (error) {
      this.onFault(error);
    }
  }

  get scene(): Scene {
    return this.view.scenes[this.state.scene];
  }

  get content(): Content {
    return this.state.whatIf ?? this.scene.content;
  }

  get pictureNumber(): number {
    return this.state.trail[this.state.trail.length - 1];
  }

  get picture(): Picture {
    return this.scene.pictures[this.pictureNumber];
  }

  get laidOut(): LaidOut | null {
    return "nodes" in this.picture ? this.picture : null;
  }

  /** By node, if the picture is of layers. */
  get summaries(): Summary[] | null {
    return this.content.summaries?.[this.pictureNumber] ?? null;
  }

  get step(): Step | null {
    return this.state.step === null ? null : (this.content.steps[this.state.step] ?? null);
  }

  /** The node of the present picture that stands for a value, or -1. */
  nodeOf(value: number | null): number {
    return this.content.members[this.pictureNumber].findIndex((values) => values.includes(value!));
  }

  open(picture: number): void {
    this.set({ trail: [...this.state.trail, picture], selected: null, round: null });
  }

  /** Open the graph, with this line lit in the code below it. */
  showLine(cited: At, scene = this.state.scene): void {
    this.set({ tab: "graph", scene, step: null, selected: null, cited });
  }

  /** The recorded code has no label, so a script is named by `file`. A cell is in plain view. */
  lineOf(at: At, file?: string | null): string {
    const script = file?.endsWith(".py") && file.split(/[\\/]/).at(-1);
    const label = at && (this.view.files[at[0]].label || script);
    return at ? `line ${at[1]}${label ? ` of ${label}` : ""}` : "";
  }
}
