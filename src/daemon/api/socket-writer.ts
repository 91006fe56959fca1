import type { Socket } from "node:net";
import type { Json, SharedText } from "./shared-text.js";
import { smallBytes, type UserBudget } from "./user-budget.js";

/** Output is gathered into writes of about this size. */
const flushLength = 60 * 1024;
/** A client that leaves this much unread, beyond what the kernel holds, is given nothing more until it reads. */
const congestedBytes = 32 * 1024;

/** Writes to one client, and counts whatever goes beyond a small buffer against the user's budget. */
export class SocketWriter {
  #gathered = "";
  #countedWrites = 0;
  #congested = false;

  constructor(
    private readonly socket: Socket,
    private readonly budget: Pick<UserBudget, "addOutput" | "removeOutput">,
    private readonly onDrained: () => void,
  ) {}

  get congested(): boolean {
    return this.#congested;
  }

  get holdsBudget(): boolean {
    return this.#countedWrites > 0;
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
        this.#writeCounted(piece.json, piece);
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

  #writeCounted(buffer: Buffer, shared?: SharedText): void {
    if (!this.socket.writable) return;
    this.#countedWrites++;
    this.budget.addOutput(buffer);
    shared?.retain();
    this.socket.write(buffer, () => {
      this.#countedWrites--;
      this.budget.removeOutput(buffer);
      shared?.release();
      this.#afterWrite();
    });
    this.#congested ||= this.socket.writableLength > congestedBytes;
  }

  readonly #afterWrite = (): void => {
    if (!this.#congested || this.socket.writableLength > congestedBytes) return;
    this.#congested = false;
    this.onDrained();
  };
}
