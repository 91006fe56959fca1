import { ChatError } from "../../../errors.js";
import type { Wal } from "../database/wal.js";
import { checkpointBytes } from "./checkpointer.js";

/** Users who have written much since the last checkpoint wait at the first size of the WAL, and everyone at the second. */
const walLimits = { heavy: 2 * checkpointBytes, light: 3 * checkpointBytes };
const heavyBytes = 256 * 1024;
/** Waiting writers are let go a few at a time, so that they do not all land in one commit. */
const releasedPerTurn = 64;
const recheckMs = 50;
const warnAfterMs = 5000;
const refuseAfterMs = 30_000;

const stuckProblem =
  "The store cannot finish a checkpoint, so its writers are being held back. Check whether the disk is full or failing, and whether another program is reading messages.db.";

interface Waiter {
  mayGo(): boolean;
  go(): void;
  refuse?(error: ChatError): void;
}

interface PacerServices {
  wal: Wal;
  isPruningBehind(): boolean;
  /** Called soon after each commit, but not before the commit's entries have left for peers. */
  afterCommits(): void;
}

/** Holds writers back while checkpoints or pruning have fallen behind them, which is what bounds the store's files. */
export class WritePacer {
  /** What each user has written since the last checkpoint. */
  readonly #writtenBy = new Map<string, number>();
  /** The size of the writes that were admitted and are not committed yet. */
  #admittedBytes = 0;
  readonly #waiters = new Set<Waiter>();
  #fullSince: number | null = null;
  #turn: NodeJS.Immediate | undefined;
  #recheck: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly services: PacerServices) {}

  /** What is wrong if writers have been waiting for long, and otherwise null. */
  get problem(): string | null {
    return this.#fullForMs > warnAfterMs ? stuckProblem : null;
  }

  /** Returns null if the user may write now, and otherwise a promise that resolves when they may. */
  admit(user: string, bytes: number): Promise<void> | null {
    const mayGo = () => this.#hasRoom((this.#writtenBy.get(user) ?? 0) > heavyBytes);
    const charge = () => {
      this.#writtenBy.set(user, (this.#writtenBy.get(user) ?? 0) + bytes);
      this.#admittedBytes += bytes;
      this.#scheduleTurn();
    };
    if (!mayGo()) {
      return new Promise((resolve, refuse) => this.#wait({ mayGo, go: () => resolve(charge()), refuse }));
    }
    charge();
    return null;
  }

  /** Calls back when a peer may send more. */
  whenWritable(go: () => void): void {
    if (this.#hasRoom(true)) go();
    else this.#wait({ mayGo: () => this.#hasRoom(true), go });
  }

  /** Calls back when pruning may take another step. It does not wait for the writers that are about to commit. */
  whenWalHasRoom(go: () => void): void {
    const mayGo = () => this.services.wal.bytes < walLimits.heavy;
    if (mayGo()) go();
    else this.#wait({ mayGo, go });
  }

  onCommitted(): void {
    this.#scheduleTurn();
  }

  onCheckpoint(): void {
    this.#writtenBy.clear();
    this.#fullSince = null;
    this.#scheduleTurn();
  }

  close(): void {
    this.#closed = true;
    clearImmediate(this.#turn);
    clearTimeout(this.#recheck);
  }

  get #fullForMs(): number {
    return this.#fullSince === null ? 0 : performance.now() - this.#fullSince;
  }

  #hasRoom(heavy: boolean): boolean {
    if (this.#closed) return false;
    const bytes = this.services.wal.bytes + this.#admittedBytes;
    return heavy ? bytes < walLimits.heavy && !this.services.isPruningBehind() : bytes < walLimits.light;
  }

  #wait(waiter: Waiter): void {
    this.#waiters.add(waiter);
    this.#scheduleTurn();
  }

  #scheduleTurn(): void {
    if (!this.#closed) this.#turn ??= setImmediate(() => this.#takeTurn());
  }

  #takeTurn(): void {
    this.#turn = undefined;
    this.#admittedBytes = 0;
    this.services.afterCommits();
    if (this.services.wal.bytes < walLimits.heavy) this.#fullSince = null;
    else this.#fullSince ??= performance.now();
    let released = 0;
    for (const waiter of [...this.#waiters]) {
      if (waiter.mayGo()) {
        this.#waiters.delete(waiter);
        waiter.go();
        if (++released === releasedPerTurn) break;
      } else if (waiter.refuse && this.#fullForMs > refuseAfterMs) {
        this.#waiters.delete(waiter);
        waiter.refuse(new ChatError("storage", `Nothing was stored. ${stuckProblem}`));
      }
    }
    if (this.#waiters.size === 0) return;
    if (released > 0) this.#scheduleTurn();
    clearTimeout(this.#recheck);
    this.#recheck = setTimeout(() => this.#scheduleTurn(), recheckMs);
  }
}
