import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";
import type { Request } from "./rpc.js";

/** What the budget needs from a connection. */
export interface BudgetHolder {
  /** Whether the connection can go no further until its client reads or writes. */
  readonly awaitsClient: boolean;
  /** Whether any of its unread output counts against the budget. */
  readonly holdsOutput: boolean;
  /** It changes whenever the client reads or writes. */
  readonly bytesMoved: number;
  wake(): void;
  close(error: ChatError): void;
}

/** Requests in flight are limited in three pools, so that those which last long never keep the quick ones out. */
export type Pool = "waits" | "pages" | "others";

const MiB = 1024 * 1024;
const poolLimits: Record<Pool, { count: number; bytes: number }> = {
  waits: { count: limits.waitsPerUser, bytes: 16 * MiB },
  pages: { count: limits.pagesPerUser, bytes: 4 * MiB },
  others: { count: limits.requestsInFlightPerUser, bytes: 4 * MiB },
};

/** Every connection may hold a request of this size, whatever the user's other connections hold. */
export const smallBytes = 64 * 1024;
const maxInputBytes = limits.bufferedBytesPerUser / 2;
const maxOutputBytes = limits.bufferedBytesPerUser / 2;
const stallCheckMs = 1000;

/** A short request for one of these may get a large answer, and not at once. */
const pageMethods = new Set<Request["method"]>([
  "history",
  "mentions",
  "react",
  "rooms",
  "token.list",
  "file.read",
  "backup.read",
  "fabric.ports",
  "fabric.counters",
  "fabric.result",
]);

export function poolOf({ method, params }: Request): Pool {
  if (method === "send") return (params as { wait?: unknown }).wait ? "waits" : "others";
  if (method === "wait" || method === "ping" || method === "file.fetch") return "waits";
  return pageMethods.has(method) ? "pages" : "others";
}

/**
 * The memory that one user's connections hold together. A connection that finds no room waits for it. One is closed
 * only if its client has stalled while it holds memory that the others are waiting for.
 */
export class UserBudget {
  readonly #holders = new Map<BudgetHolder, { bytesMoved: number; stalledMs: number }>();
  readonly #waiting = new Set<BudgetHolder>();
  readonly #pools = {
    waits: { count: 0, bytes: 0 },
    pages: { count: 0, bytes: 0 },
    others: { count: 0, bytes: 0 },
  };
  /** The connections that hold a long request line, oldest first, with its size so far. */
  readonly #input = new Map<BudgetHolder, number>();
  #inputBytes = 0;
  /** How many connections have yet to read each buffer. */
  readonly #output = new Map<Buffer, number>();
  #outputBytes = 0;
  #stallTimer: NodeJS.Timeout | undefined;

  get hasRoomForOutput(): boolean {
    return this.#outputBytes < maxOutputBytes;
  }

  add(holder: BudgetHolder): void {
    this.#holders.set(holder, { bytesMoved: 0, stalledMs: 0 });
  }

  remove(holder: BudgetHolder): void {
    this.#holders.delete(holder);
    this.#waiting.delete(holder);
    this.setInput(holder, 0);
  }

  /** Wakes the connection when anything is released. */
  wait(holder: BudgetHolder): void {
    this.#waiting.add(holder);
    this.#stallTimer ??= setInterval(() => this.#closeStalled(), stallCheckMs).unref();
  }

  /** If the connection is waiting, it will be woken after the others. */
  moveToBack(holder: BudgetHolder): void {
    if (this.#waiting.delete(holder)) holder.wake();
  }

  hasRoomIn(pool: Pool): boolean {
    const { count, bytes } = this.#pools[pool];
    return count < poolLimits[pool].count && bytes < poolLimits[pool].bytes;
  }

  addRequest(pool: Pool, bytes: number): void {
    this.#pools[pool].count++;
    this.#pools[pool].bytes += bytes;
  }

  removeRequest(pool: Pool, bytes: number): void {
    this.#pools[pool].count--;
    this.#pools[pool].bytes -= bytes;
    this.#wakeAll();
  }

  /** The oldest long line may always go on. Otherwise the budget could fill with lines of which none can finish. */
  mayRead(holder: BudgetHolder): boolean {
    if (this.#inputBytes < maxInputBytes || !this.#input.has(holder)) return true;
    return this.#input.keys().next().value === holder;
  }

  /** Records the size of the line that the connection is reading or has yet to start. */
  setInput(holder: BudgetHolder, lineBytes: number): void {
    const bytes = lineBytes > smallBytes ? lineBytes : 0;
    const change = bytes - (this.#input.get(holder) ?? 0);
    if (change === 0) return;
    this.#inputBytes += change;
    if (bytes > 0) this.#input.set(holder, bytes);
    else this.#input.delete(holder);
    if (change < 0) this.#wakeAll();
  }

  addOutput(buffer: Buffer): void {
    const readers = this.#output.get(buffer) ?? 0;
    this.#output.set(buffer, readers + 1);
    if (readers === 0) this.#outputBytes += buffer.length;
  }

  removeOutput(buffer: Buffer): void {
    const readers = (this.#output.get(buffer) ?? 0) - 1;
    if (readers > 0) this.#output.set(buffer, readers);
    else {
      this.#output.delete(buffer);
      this.#outputBytes -= buffer.length;
      this.#wakeAll();
    }
  }

  #wakeAll(): void {
    if (this.#waiting.size === 0) return;
    for (const holder of this.#waiting) holder.wake();
    this.#waiting.clear();
  }

  /** It counts checks instead of reading the clock, so that a pause of the daemon itself is not blamed on a client. */
  #closeStalled(): void {
    const heldUp = [...this.#waiting].some((holder) => !holder.awaitsClient);
    const outputFull = heldUp && !this.hasRoomForOutput;
    const inputFull = heldUp && this.#inputBytes >= maxInputBytes;
    for (const [holder, seen] of this.#holders) {
      const inTheWay = (outputFull && holder.holdsOutput) || (inputFull && this.#input.has(holder));
      const stalled = inTheWay && holder.awaitsClient && holder.bytesMoved === seen.bytesMoved;
      seen.bytesMoved = holder.bytesMoved;
      seen.stalledMs = stalled ? seen.stalledMs + stallCheckMs : 0;
      if (seen.stalledMs >= limits.stalledClientMs) holder.close(stalledError());
    }
    if (heldUp) return;
    clearInterval(this.#stallTimer);
    this.#stallTimer = undefined;
  }
}

function stalledError(): ChatError {
  const max = formatBytes(limits.bufferedBytesPerUser);
  return new ChatError(
    "limit",
    `This connection stalled while your other connections waited for its memory. Together they may hold ${max} of unfinished requests and unread answers.`,
  );
}
