import assert from "node:assert";
import type { LogInfo } from "../../protocol/model/entry.js";
import type { Hole, StoredLog } from "./environment.js";
import type { Feed } from "./feed.js";

/**
 * A log, and how far this node has got with it. An entry is first staged, then committed, then offered to
 * peers, and durable at last. Each counter is the sequence number of the last entry to reach that step.
 * The counters stop at a hole, and jump over the stored entries behind it once it is filled or given up.
 */
export class Log implements LogInfo {
  readonly id: string;
  readonly origin: string;
  readonly dest: string | null;
  readonly born: number;
  #staged: number;
  #head: number;
  #durable: number;
  #floor: number;
  #delivered: number;
  #skipped: number;
  /** The sequence numbers, in order, at which forwarding must stop until the entry there is durable. */
  #holds: number[] | null = null;
  /** The open holes, with the first one last, and the head that the log reaches once they are closed. */
  #refill: { holes: Hole[]; end: number } | null;

  constructor(
    stored: StoredLog & { skipped?: number },
    readonly feed: Feed,
    /** The logs of a catalog are numbered from 0, so that `SeqByLog` can be an array. A retired log's number is reused. */
    readonly index: number,
    /** Whether this run of the daemon writes the log. If it does, no peer can add to it. */
    readonly writable: boolean,
  ) {
    this.id = stored.id;
    this.origin = stored.origin;
    this.dest = stored.dest;
    this.born = stored.born;
    this.#refill = stored.holes?.length ? { holes: stored.holes.toReversed(), end: stored.head } : null;
    this.#staged = this.#head = this.#durable = stored.holes?.[0] ? stored.holes[0].first - 1 : stored.head;
    this.#floor = stored.floor;
    this.#delivered = stored.delivered;
    this.#skipped = stored.skipped ?? 0;
  }

  get info(): LogInfo {
    return { id: this.id, origin: this.origin, dest: this.dest, born: this.born };
  }

  /** The last entry that was accepted. Those after `head` are waiting for the next commit. */
  get staged(): number {
    return this.#staged;
  }

  /** The last entry that was committed to the store, or skipped. */
  get head(): number {
    return this.#head;
  }

  /** The last entry that may go to peers. It lags `head` while a once-key waits for its fsync. */
  get offered(): number {
    const hold = this.#holds?.[0];
    return hold === undefined ? this.#head : hold - 1;
  }

  /** The last entry that would survive a power cut. */
  get durable(): number {
    return this.#durable;
  }

  /** The last entry that retention has pruned. */
  get floor(): number {
    return Math.min(this.#floor, this.#head);
  }

  get hasHoles(): boolean {
    return this.#refill !== null;
  }

  /** How many entries can follow `staged` before one that is stored already. It is finite only inside a hole. */
  get room(): number {
    return (Log.#nextHole(this)?.last ?? Number.POSITIVE_INFINITY) - this.#staged;
  }

  /**
   * For this node's own logs, the last entry that some other node is known to have. It is a peer's word, and
   * passes `head` when this node has been restored from a backup.
   */
  get delivered(): number {
    return this.#delivered;
  }

  /** The end of the last gap that this run of the daemon may have skipped, or 0. */
  get skipped(): number {
    return this.#skipped;
  }

  /** Accepts the next `count` entries from a peer. */
  stage(count: number): void {
    assert(!this.writable, "A peer's entries cannot be added to a log that this daemon writes.");
    Log.#advance(this, count);
  }

  /** Gives up on the entries up to `through`, which no peer can supply. */
  stageSkip(through: number): void {
    assert(!this.writable, "A log that this daemon writes has no gaps.");
    Log.#advance(this, through - this.#staged);
  }

  /** Records that everything staged is in the store. */
  commitStaged(): void {
    this.#head = this.#staged;
    const holes = this.#refill?.holes;
    while (holes?.length && (holes.at(-1) as Hole).last <= this.#head) holes.pop();
    if (holes?.length === 0) this.#refill = null;
    Log.#checkOrder(this);
  }

  /** Records that everything staged is in the store, including a skip of `missed` entries that ends at `through`. */
  commitSkip(through: number, missed: number): void {
    assert(through <= this.#staged, "A skip must be staged before it is committed.");
    this.#skipped = through;
    if (this.#floor === through - missed) this.#floor = through;
    this.commitStaged();
  }

  /** Forgets what was staged, because the commit failed. */
  discardStaged(): void {
    this.#staged = this.#head;
  }

  /** Records that this node has committed `count` entries of its own, starting at `seq`. */
  append(seq: number, count: number): void {
    assert(this.writable, "A daemon appends only to the logs that it opened.");
    assert(seq === this.#head + 1, "A log's sequence numbers must be consecutive.");
    this.#staged = this.#head += count;
    Log.#checkOrder(this);
  }

  /** Keeps a committed entry, and all that follow it, from peers until that entry is durable. */
  holdUntilDurable(seq: number): void {
    assert(seq > (this.#holds?.at(-1) ?? 0) && seq <= this.#head, "Holds must follow the log's order.");
    this.#holds ??= [];
    this.#holds.push(seq);
    Log.#checkOrder(this);
  }

  /** Records an fsync that covers the entries up to `seq`. Returns whether any entries were being held. */
  markDurable(seq: number): boolean {
    assert(seq >= this.#durable, "A durable entry must stay durable.");
    const remaining = this.#holds?.filter((hold) => hold > seq);
    this.#durable = seq;
    this.#holds = remaining?.length ? remaining : null;
    Log.#checkOrder(this);
    return remaining !== undefined;
  }

  /** Entries that filled a hole are pruned after those that follow them, and must not lower the floor. */
  markPruned(floor: number): void {
    this.#floor = Math.max(this.#floor, floor);
  }

  /** Records that another node has the entries up to `seq`. Returns whether that is news. */
  markDelivered(seq: number): boolean {
    if (seq <= this.#delivered) return false;
    this.#delivered = seq;
    return true;
  }

  // These are static because a private instance method would add a hidden field to each of up to a million logs.

  static #nextHole(log: Log): Hole | undefined {
    return log.#refill?.holes.findLast(({ last }) => last > log.#staged);
  }

  static #advance(log: Log, count: number): void {
    assert(count > 0 && count <= log.room, "A log must move forward, and only over entries that it lacks.");
    log.#staged += count;
    if (!log.#refill) return;
    const hole = Log.#nextHole(log);
    log.#staged = Math.max(log.#staged, hole ? hole.first - 1 : log.#refill.end);
  }

  static #checkOrder({ durable, offered, head, staged }: Log): void {
    assert(
      durable <= offered && offered <= head && head <= staged,
      "A log must keep durable <= offered <= head <= staged.",
    );
  }
}

/**
 * A sequence number for each log, which is 0 until it is set. A hub keeps several for every pair of a link and
 * a log, so each takes only 8 bytes.
 */
export class SeqByLog {
  #values = new Float64Array(0);

  get({ index }: Log): number {
    return this.#values[index] ?? 0;
  }

  set({ index }: Log, seq: number): void {
    if (index >= this.#values.length) {
      if (seq === 0) return;
      const grown = new Float64Array(Math.ceil(1.25 * index) + 8);
      grown.set(this.#values);
      this.#values = grown;
    }
    this.#values[index] = seq;
  }
}
