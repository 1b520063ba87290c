/** What the student is doing. The screen calls its methods, and redraws from it. */
import type { Host, View } from "../types";
import { type Feedback, onMiss, onRight, onShown, onVisit } from "./feedback";
import { mark } from "./marking";
import {
  isDone,
  newProgress,
  type Outcome,
  type Progress,
  readyNodes,
  slipsMade,
} from "./progress";
import { keyOf, load, type QuizAnswers, type Saved, store } from "./storage";
import type { CallPractice, Exercise, Practice, PracticeQuestion, PracticeReply } from "./types";

/** What the last action changed, which decides what is redrawn and where the focus goes. */
export type Change = "exercise" | "task" | "feedback";

export class Session {
  /** The node whose gradient is being asked for. */
  picked: number | null = null;
  /** A node that the student has pressed only to look at. */
  visited: number | null = null;
  feedback: Feedback | null = null;
  /** The quiz stays, with its reasons, until the student goes on. */
  isInQuiz = false;
  /** Whether the browser keeps the progress. */
  isStored = true;
  onChange: (change: Change) => void = () => {};
  private key: string;
  private saved: Saved;
  private lastMiss = "";

  constructor(
    readonly practice: Practice,
    readonly view: View,
    readonly host: Host,
  ) {
    this.key = keyOf([practice.calls, view.files]);
    const calls = practice.calls.map(() => ({ exercise: 0, progress: [] }));
    this.saved = load(this.key) ?? { isOpen: false, call: view.selected, calls };
    this.begin();
  }

  get opens(): boolean {
    return this.practice.opens || this.saved.isOpen;
  }

  get callNumber(): number {
    return this.saved.call;
  }

  get call(): CallPractice {
    return this.practice.calls[this.callNumber];
  }

  get exerciseNumber(): number {
    return this.saved.calls[this.callNumber].exercise;
  }

  get hasExercise(): boolean {
    return this.call.exercises.length > 0;
  }

  get exercise(): Exercise {
    return this.progress.again?.exercise ?? this.call.exercises[this.exerciseNumber];
  }

  get progress(): Progress {
    const [{ progress }, i] = [this.saved.calls[this.callNumber], this.exerciseNumber];
    return (progress[i] ??= newProgress(this.call.exercises[i]));
  }

  get quizAnswers(): QuizAnswers | undefined {
    return this.saved.calls[this.callNumber].quiz;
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

  enter(call: number): void {
    this.saved.isOpen = true;
    this.chooseCall(call);
  }

  leave(): void {
    this.saved.isOpen = false;
    store(this.key, this.saved);
  }

  chooseCall(call: number): void {
    this.saved.call = call;
    this.begin();
    this.changed("exercise");
  }

  chooseExercise(exercise: number): void {
    this.saved.calls[this.callNumber].exercise = exercise;
    this.chooseCall(this.callNumber);
  }

  answerQuiz(answers: QuizAnswers): void {
    this.saved.calls[this.callNumber].quiz = answers;
    this.say(null);
  }

  endQuiz(): void {
    this.isInQuiz = false;
    this.changed("exercise");
  }

  /** With the cell's own numbers, and the quiz too. */
  startOver(): void {
    const saved = this.saved.calls[this.callNumber];
    saved.progress[saved.exercise] = null;
    delete saved.quiz;
    this.chooseCall(this.callNumber);
  }

  async again(): Promise<void> {
    const [before, { progress }, i] = [
      this.progress,
      this.saved.calls[this.callNumber],
      this.exerciseNumber,
    ];
    const seed = 1 + Math.floor(Math.random() * 1e6);
    const { exercise } = await this.ask("again", seed);
    if (exercise) {
      const earlierSlips = slipsMade(before).map(([kind]) => kind);
      progress[i] = { ...newProgress(exercise), again: { seed, exercise }, earlierSlips };
      this.chooseCall(this.callNumber);
    }
  }

  /** A refusal becomes the feedback. */
  async ask(practice: PracticeQuestion["practice"], seed?: number): Promise<PracticeReply> {
    const [live, scene, exercise] = [this.view.live!, this.callNumber, this.exerciseNumber];
    this.say({ tone: "note", text: "Asking the kernel…" });
    const reply = await this.host.ask!({ live, scene, exercise, practice, seed });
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
      return this.finishTask(onRight(this.exercise, this.current!, marked.isRounded));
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

  private sayOrShowAnswer(feedback: Feedback | null): void {
    const { task, log } = this.current!;
    return log.hints < task.hints.length
      ? this.say(feedback)
      : this.finishTask(onShown(task, !!feedback));
  }

  private finishTask(feedback: Feedback): void {
    const { node, log } = this.current!;
    log.isDone = true;
    this.picked = isDone(this.progress, node) ? null : node;
    [this.feedback, this.lastMiss] = [feedback, ""];
    this.changed("task");
  }

  say(feedback: Feedback | null): void {
    this.feedback = feedback;
    this.changed("feedback");
  }

  private begin(): void {
    const { nones, secondCall } = this.call.quiz;
    this.isInQuiz = !!(nones ?? secondCall) && !(this.quizAnswers && this.hasExercise);
    this.picked = this.visited = this.feedback = null;
  }

  private changed(change: Change): void {
    this.isStored = store(this.key, this.saved);
    this.onChange(change);
  }
}
