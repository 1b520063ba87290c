/** What one notebook's kernel is watching. The kernel keeps it up to date while it is shown. */
import type { ISessionContext } from "@jupyterlab/apputils";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import type { JSONObject } from "@lumino/coreutils";
import { Signal } from "@lumino/signaling";
import type { Row, Tape, Update } from "./types";

const TARGET = "tapelab.watch";
const WAKE_TARGET = "tapelab.wake";
const VERSION = 1;
const FIRST_PAUSE_MS = 500;

export type Status =
  "no kernel" | "waiting" | "other language" | "not loaded" | "other version" | "ready";

export class WatchModel {
  readonly changed = new Signal<this, void>(this);
  status: Status = "no kernel";
  rows = new Map<number, Row>();
  /** The rows whose heat maps are open. Ids mean nothing in another kernel, so it goes with one. */
  opened = new Set<number>();
  tapes: Tape[] = [];
  notices: string[] = [];
  /** False after a reload during a cell: only the rows that have changed since are known. */
  isWhole = false;
  /** The panel was opened during a cell, and the kernel has yet to answer. */
  isBehind = false;
  private isShown = false;
  private serial = 0;
  /** The kernel's comm, and the process that it belongs to. */
  private source: { comm: string; process: string } | null = null;
  /** The process that was told to stop. Its remaining messages are out of date. */
  private stopped: string | null = null;
  /** Counts clearings and updates, so that an answer overtaken by one can be ignored. */
  private epoch = 0;

  constructor(private session: ISessionContext) {
    session.kernelChanged.connect(this.start, this);
    session.connectionStatusChanged.connect(this.onConnection, this);
    session.statusChanged.connect(this.onStatus, this);
    session.iopubMessage.connect(this.onMessage, this);
    session.disposed.connect(() => Signal.clearData(this));
    this.start();
  }

  askForHeatMaps(row: Row): void {
    this.ask({ open: row.id });
    this.wake({ open: row.id });
  }

  setShown(isShown: boolean): void {
    if (isShown !== this.isShown) {
      this.isShown = isShown;
      if (this.canWake) {
        this.ask({});
        this.isBehind = isShown && this.wake({});
      }
    }
  }

  /** Only a subshell gets a message during a cell. Without one, the kernel must never rest. */
  private get canWake(): boolean {
    return !!this.kernel?.supportsSubshells && this.kernel.commsOverSubshells !== "disabled";
  }

  /** Say it to a busy kernel too. False if there was no need, or no way. */
  private wake(data: JSONObject): boolean {
    if (!this.source || !this.canWake || this.kernel?.status !== "busy") {
      return false;
    }
    const { done } = this.kernel.createComm(WAKE_TARGET).open(this.withState(data));
    done.catch(() => undefined);
    return true;
  }

  private withState(data: JSONObject): JSONObject {
    return { ...data, showing: this.isShown || !this.canWake, serial: ++this.serial };
  }

  private get kernel(): Kernel.IKernelConnection | null {
    const kernel = this.session.session?.kernel;
    return kernel && !kernel.isDisposed && kernel.status !== "dead" ? kernel : null;
  }

  private start(): void {
    this.clear(this.kernel ? "waiting" : "no kernel");
    this.probe();
  }

  private onConnection(_: unknown, status: Kernel.ConnectionStatus): void {
    if (status === "connected") {
      this.probe(); // updates may have been missed
    }
  }

  private onStatus(_: unknown, status: Kernel.Status): void {
    if (status === "dead") {
      this.clear("no kernel");
    } else if (status === "restarting" || status === "autorestarting") {
      this.clear("waiting");
    }
  }

  private onMessage(_: unknown, message: KernelMessage.IMessage): void {
    const { msg_type: type, session: process } = message.header;
    const content = message.content as { comm_id: string; data?: Record<string, Update> };
    if (process === this.stopped) {
      return;
    }
    if ((message.parent_header as { msg_type?: string }).msg_type === "shutdown_request") {
      this.stopped = process;
      this.clear("waiting");
      this.probeUntilAnswered(FIRST_PAUSE_MS);
    } else if (type === "comm_msg" && content.data?.[TARGET]) {
      this.take(content.data[TARGET], { comm: content.comm_id, process });
    } else if (type === "status" && this.source && this.source.process !== process) {
      this.start(); // the old one was killed before it could say so
    }
  }

  private take(update: Update, source: { comm: string; process: string }): void {
    if (update.version !== VERSION) {
      return this.clear("other version");
    }
    if (!update.loaded) {
      return this.clear("not loaded");
    }
    const isFirst = this.source?.comm !== source.comm;
    if (update.whole || isFirst) {
      this.rows.clear();
      this.isWhole = update.whole;
    }
    update.gone.forEach((id) => this.rows.delete(id));
    update.rows.forEach((row) => this.rows.set(row.id, row));
    [this.tapes, this.notices, this.source] = [update.tapes, update.notices, source];
    if (isFirst) {
      this.ask({}); // which also tells the kernel that it need make no widgets for us
    }
    this.become("ready");
  }

  private probe(): void {
    // A restart or a shutdown cancels the question, and leads to a new one if need be.
    this.findComm().catch(() => undefined);
  }

  /** After another tab's restart, the new process may send before the server connects us. */
  private probeUntilAnswered(pause: number): void {
    setTimeout(() => {
      if (this.status === "waiting" && this.kernel) {
        this.probe();
        this.probeUntilAnswered(2 * pause);
      }
    }, pause);
  }

  private async findComm(): Promise<void> {
    const { kernel, epoch } = this;
    if (!kernel) {
      return;
    }
    const language = (await kernel.spec)?.language ?? (await kernel.info).language_info.name;
    if (!/^python/i.test(language)) {
      return epoch === this.epoch ? this.clear("other language") : undefined;
    }
    const { header, content } = await commsOf(kernel);
    if (header.session === this.stopped) {
      return;
    }
    const [comm] = content.status === "ok" ? Object.keys(content.comms) : [];
    if (comm && kernel === this.kernel) {
      this.ask({}, comm);
    } else if (epoch === this.epoch) {
      this.clear("not loaded");
    }
  }

  /** On the main shell, and not through a comm object, which would start a subshell. */
  private ask(data: JSONObject, comm = this.source?.comm): void {
    const kernel = this.kernel;
    if (kernel && comm) {
      const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<"shell">>({
        msgType: "comm_msg",
        channel: "shell",
        session: kernel.clientId,
        username: kernel.username,
        content: { comm_id: comm, data: this.withState(data) },
      });
      kernel.sendShellMessage(message, false, true).done.catch(() => undefined);
    }
  }

  private clear(status: Status): void {
    this.rows.clear();
    this.opened = new Set();
    [this.tapes, this.notices, this.source] = [[], [], null];
    this.become(status);
  }

  private become(status: Status): void {
    this.status = status;
    this.isBehind = false;
    this.epoch += 1;
    this.changed.emit();
  }
}

/** Unlike `requestCommInfo`, it does not wait for the "idle" that follows, which can be missed. */
function commsOf(kernel: Kernel.IKernelConnection): Promise<KernelMessage.ICommInfoReplyMsg> {
  const message = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
    msgType: "comm_info_request",
    channel: "shell",
    session: kernel.clientId,
    username: kernel.username,
    content: { target_name: TARGET },
  });
  return new Promise((resolve, reject) => {
    const future = kernel.sendShellMessage(message, true, true);
    future.onReply = (reply) => resolve(reply as KernelMessage.ICommInfoReplyMsg);
    future.done.catch(reject);
  });
}
