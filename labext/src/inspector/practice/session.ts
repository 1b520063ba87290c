/** What the student is doing. The screen calls its methods, and redraws from it. */
import type { Host, View } from "../types";
import { type Feedback, onMiss, onRight, onShown, onVisit } from "./feedback";
import { mark } from "./marking";
import {
  isDone,
  isTouched,
  newProgress,
  type Outcome,
  type Progress,
  readyNodes,
  slipsMade,
} from "./progress";
import { keyOf, load, type QuizAnswers, type Saved, type SavedCall, store } from "./storage";
import type { CallPractice, Exercise, Practice, PracticeQuestion, PracticeReply } from "./types";

/** What the last action changed, which decides what is redrawn and where the focus goes. */
export type Change = "exercise" | "task" | "feedback";

export class Session {
  /** The node whose gradient is being asked for. */
  picked: number | null = null;
  /** A node that is only being looked at: one that was just finished, or cannot be asked. */
  visited: number | null = null;
  feedback: Feedback | null = null;
  /** Whether the browser keeps the progress. */
  isStored = true;
  onChange: (change: Change) => void = () => {};
  private key: string;
  private saved: Saved;
  private lastMiss = "";

  constructor(
    private inOutput: Practice,
    readonly view: View,
    readonly host: Host,
  ) {
    const calls = inOutput.calls.map(() => ({ exercise: 0, progress: [] }));
    // Only a page of its own has an `opening`, so a file never shares its notebook's progress.
    this.key = keyOf([inOutput.calls, view.files, view.selected, !!view.opening]);
    const offers = (call: number) => inOutput.calls[call].exercises.length > 0;
    const call = [view.selected, ...calls.keys()].find(offers) ?? view.selected;
    this.saved = load(this.key) ?? { isOpen: false, call, calls };
  }

  get practice(): Practice {
    return this.saved.whole ?? this.inOutput;
  }

  get opens(): boolean {
    return this.inOutput.opens || this.saved.isOpen;
  }

  get callNumber(): number {
    return this.saved.call;
  }

  get call(): CallPractice {
    return this.practice.calls[this.callNumber];
  }

  get exerciseNumber(): number {
    return this.savedCall.exercise;
  }

  get isInQuiz(): boolean {
    const { nones, secondCall } = this.call.quiz;
    return !!(nones ?? secondCall) && !this.savedCall.isPastQuiz;
  }

  get isInBackwardPass(): boolean {
    return this.hasExercise && !this.isInQuiz;
  }

  get hasExercise(): boolean {
    return this.call.exercises.length > 0;
  }

  get exercise(): Exercise {
    return this.progress.again?.exercise ?? this.call.exercises[this.exerciseNumber];
  }

  get progress(): Progress {
    const [{ progress }, i] = [this.savedCall, this.exerciseNumber];
    return (progress[i] ??= newProgress(this.call.exercises[i]));
  }

  get quizAnswers(): QuizAnswers | undefined {
    return this.savedCall.quiz;
  }

  get ready(): number[] {
    return readyNodes(this.exercise, this.progress);
  }

  /** The picked node's first task that is not done. */
  get current(): Outcome | null {
    const node = this.picked;
    if (node === null) {
      return null;
    }
    const i = this.progress.logs[node].findIndex((log) => !log.isDone);
    return { node, task: this.exercise.nodes[node].tasks[i], log: this.progress.logs[node][i] };
  }

  get hasKernel(): boolean {
    return !!this.host.ask && !!this.view.live;
  }

  /** A busy kernel keeps nobody waiting: the brief exercises serve until it sends the whole ones. */
  async enter(call: number): Promise<void> {
    this.saved.isOpen = true;
    this.chooseCall(call);
    if (this.practice.isBrief && this.hasKernel && !this.hasBegun) {
      const { whole } = await this.host.ask!(this.question("whole"));
      if (whole && !this.hasBegun) {
        this.saved.whole = whole;
        this.saved.calls.forEach((one) => (one.progress = []));
        this.chooseCall(this.callNumber);
      }
    }
  }

  leave(): void {
    this.saved.isOpen = false;
    store(this.key, this.saved);
  }

  chooseCall(call: number): void {
    this.saved.call = call;
    this.picked = this.visited = this.feedback = null;
    this.changed("exercise");
  }

  chooseExercise(exercise: number): void {
    this.savedCall.exercise = exercise;
    this.chooseCall(this.callNumber);
  }

  answerQuiz(answers: QuizAnswers): void {
    this.savedCall.quiz = answers;
    this.say(null);
  }

  endQuiz(): void {
    this.savedCall.isPastQuiz = true;
    this.chooseCall(this.callNumber);
  }

  /** With the cell's own numbers, and the quiz too. */
  startOver(): void {
    const { exercise, progress } = this.savedCall;
    progress[exercise] = null;
    this.saved.calls[this.callNumber] = { exercise, progress };
    this.chooseCall(this.callNumber);
  }

  async again(): Promise<void> {
    const [before, saved, i] = [this.progress, this.savedCall, this.exerciseNumber];
    const seed = (before.again?.seed ?? 0) + 1;
    const { exercise } = await this.ask("again", seed);
    if (exercise) {
      const earlierSlips = slipsMade(before).map(([kind]) => kind);
      saved.progress[i] = { ...newProgress(exercise), again: { seed, exercise }, earlierSlips };
      this.chooseCall(this.callNumber);
    }
  }

  /** A refusal becomes the feedback. */
  async ask(practice: PracticeQuestion["practice"], seed?: number): Promise<PracticeReply> {
    this.say({ tone: "note", text: "Asking the kernel…" });
    const reply = await this.host.ask!({ ...this.question(practice), seed });
    this.say(reply.refusal ? { tone: "note", text: reply.refusal } : null);
    return reply;
  }

  /** A node that cannot be asked says why, and leaves the open question as it is. */
  pick(node: number): void {
    if (!this.ready.includes(node)) {
      this.visited = node;
      return this.say(onVisit(this.exercise, this.progress, node));
    }
    [this.picked, this.visited, this.feedback, this.lastMiss] = [node, null, null, ""];
    this.changed("task");
  }

  answer(typed: string): void {
    const { task, log } = this.current!;
    const marked = mark(task, typed);
    this.visited = null;
    if (marked.verdict === "unreadable") {
      return this.say({ tone: "note", text: marked.says });
    }
    if (marked.verdict === "right") {
      return this.finishTask(onRight(task, marked.isRounded));
    }
    // Pressing Enter twice is one try.
    if (typed.trim() !== this.lastMiss) {
      log.misses.push(marked.verdict === "slip" ? marked.slips[0].kind : "");
      log.hints += Number(marked.verdict === "wrong");
    }
    this.lastMiss = typed.trim();
    this.sayOrShowAnswer(onMiss(marked, this.practice.slipNames));
  }

  hint(): void {
    this.current!.log.hints++;
    this.visited = null;
    this.sayOrShowAnswer(null);
  }

  say(feedback: Feedback | null): void {
    this.feedback = feedback;
    this.changed("feedback");
  }

  private sayOrShowAnswer(feedback: Feedback | null): void {
    const { task, log } = this.current!;
    return log.hints < task.hints.length
      ? this.say(feedback)
      : this.finishTask(onShown(task, !!feedback));
  }

  private finishTask(feedback: Feedback): void {
    const { node, log } = this.current!;
    log.isDone = true;
    [this.picked, this.visited] = isDone(this.progress, node) ? [null, node] : [node, null];
    [this.feedback, this.lastMiss] = [feedback, ""];
    this.changed("task");
  }

  private question(practice: PracticeQuestion["practice"]): PracticeQuestion {
    return {
      live: this.view.live!,
      scene: this.callNumber,
      exercise: this.exerciseNumber,
      practice,
    };
  }

  private get hasBegun(): boolean {
    const all = this.saved.calls.flatMap(({ progress }) => progress);
    return this.picked !== null || all.some((progress) => progress && isTouched(progress));
  }

  private get savedCall(): SavedCall {
    return this.saved.calls[this.callNumber];
  }

  private changed(change: Change): void {
    this.isStored = store(this.key, this.saved);
    this.onChange(change);
  }
}
