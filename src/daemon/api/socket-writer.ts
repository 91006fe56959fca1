import type { Socket } from "node:net";
import { returnBuffer } from "../../buffer-pool.js";
import type { TaskQueue } from "./scheduler.js";
import type { Json, SharedText } from "./shared-text.js";
import { smallBytes, type UserBudget } from "./user-budget.js";

/** Output is gathered into writes of about this size. */
const flushLength = 60 * 1024;
/** A client that leaves this much unread, beyond what the kernel holds, is given nothing more until it reads. */
const congestedBytes = 32 * 1024;
/** libuv finishes a write outside any user's turn, so it is given a large buffer in slices of this size. */
const sliceBytes = 32 * 1024;
/** A user has only a few reads of files under way, so those can go in larger slices. */
const rawSliceBytes = 256 * 1024;

type OutputBudget = Pick<UserBudget, "addOutput" | "removeOutput">;

/** A buffer that counts against the budget until the kernel has taken all of it. */
interface CountedWrite {
  buffer: Buffer;
  shared: SharedText | undefined;
  offset: number;
  step: number;
}

/** Writes to one client, and counts whatever goes beyond a small buffer against the user's budget. */
export class SocketWriter {
  #gathered = "";
  /** Once this holds anything, all later output goes behind it. */
  readonly #backlog: CountedWrite[] = [];
  #congested = false;

  constructor(
    private readonly socket: Socket,
    private budget: OutputBudget,
    private tasks: Pick<TaskQueue, "run">,
    private readonly onDrained: () => void,
  ) {}

  get congested(): boolean {
    return this.#congested || this.#backlog.length > 0;
  }

  get holdsBudget(): boolean {
    return this.#backlog.length > 0;
  }

  write(json: Json): void {
    if (typeof json === "string") {
      this.#gathered += json;
      if (this.#gathered.length >= flushLength) this.flush();
      return;
    }
    for (const piece of json) {
      if (typeof piece === "string") this.write(piece);
      else {
        this.flush();
        if (Buffer.isBuffer(piece)) this.#writeCounted(piece, undefined, rawSliceBytes);
        else this.#writeCounted(piece.json, piece);
      }
    }
  }

  flush(): void {
    const text = this.#gathered;
    this.#gathered = "";
    if (text === "" || !this.socket.writable) return;
    if (text.length > smallBytes || this.congested) this.#writeCounted(Buffer.from(text));
    else {
      this.socket.write(text);
      this.#congested = this.socket.writableLength > congestedBytes;
      // Most writes end at once, and a callback would cost each a tick. An empty write ends after those before it.
      if (this.#congested) this.socket.write("", this.#afterWrite);
    }
  }

  /** Counts the backlog, and all later output, against another user. */
  moveTo(budget: OutputBudget, tasks: Pick<TaskQueue, "run">): void {
    for (const { buffer } of this.#backlog) {
      budget.addOutput(buffer);
      this.budget.removeOutput(buffer);
    }
    this.budget = budget;
    this.tasks = tasks;
  }

  /** Gives the socket everything that is left, because it is about to be closed. */
  finish(): void {
    this.flush();
    for (const write of this.#backlog.splice(0)) {
      if (this.socket.writable) this.socket.write(write.buffer.subarray(write.offset));
      this.#release(write);
    }
  }

  #writeCounted(buffer: Buffer, shared?: SharedText, step = sliceBytes): void {
    if (!this.socket.writable) return;
    this.budget.addOutput(buffer);
    shared?.retain();
    if (this.#backlog.push({ buffer, shared, offset: 0, step }) === 1) this.#writeSlice();
  }

  /** One slice is under way for as long as there is a backlog. */
  readonly #writeSlice = (): void => {
    const write = this.#backlog[0];
    if (!write) return;
    const slice = write.buffer.subarray(write.offset, write.offset + write.step);
    write.offset += slice.length;
    this.socket.write(slice, (error) => {
      if (this.#backlog[0] !== write) return;
      if (error) for (const unsent of this.#backlog.splice(0)) this.#release(unsent);
      else if (write.offset === write.buffer.length) {
        this.#release(this.#backlog.shift() as CountedWrite);
        returnBuffer(write.buffer);
      }
      if (this.#backlog.length > 0) this.tasks.run(this.#writeSlice);
      else this.onDrained();
    });
  };

  #release({ buffer, shared }: CountedWrite): void {
    this.budget.removeOutput(buffer);
    shared?.release();
  }

  readonly #afterWrite = (): void => {
    if (!this.#congested || this.socket.writableLength > congestedBytes) return;
    this.#congested = false;
    this.onDrained();
  };
}
