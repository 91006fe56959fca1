import assert from "node:assert";
import type { LogInfo } from "../../protocol/model/entry.js";
import type { StoredLog } from "./environment.js";

/** One origin's logs for one destination, oldest first. A node receives a feed from one peer at a time. */
export interface Feed {
  readonly origin: string;
  readonly dest: string | null;
  readonly logs: readonly Log[];
}

/**
 * A log, and how far this node has got with it. An entry is first staged, then committed, then offered to
 * peers, and durable at last. Each counter is the sequence number of the last entry to reach that step.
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
  #skipped = 0;
  /** The sequence numbers, in order, at which forwarding must stop until the entry there is durable. */
  #holds: number[] | null = null;

  constructor(
    stored: StoredLog,
    readonly feed: Feed,
    /** The logs of a catalog are numbered from 0, so that `SeqByLog` can be an array. */
    readonly index: number,
    /** Whether this run of the daemon writes the log. If it does, no peer can add to it. */
    readonly writable: boolean,
  ) {
    this.id = stored.id;
    this.origin = stored.origin;
    this.dest = stored.dest;
    this.born = stored.born;
    this.#staged = this.#head = this.#durable = stored.head;
    this.#floor = stored.floor;
    this.#delivered = stored.delivered;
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
    return this.#floor;
  }

  /**
   * For this node's own logs, the last entry that some other node is known to have. It is a peer's word, and
   * passes `head` when this node has been restored from a backup.
   */
  get delivered(): number {
    return this.#delivered;
  }

  /** The end of the last gap that this run of the daemon skipped, or 0. */
  get skipped(): number {
    return this.#skipped;
  }

  /** Accepts the next `count` entries from a peer. */
  stage(count: number): void {
    assert(!this.writable, "A peer's entries cannot be added to a log that this daemon writes.");
    assert(count > 0, "At least one entry must be staged.");
    this.#staged += count;
  }

  /** Gives up on the entries up to `through`, which no peer can supply. */
  stageSkip(through: number): void {
    assert(!this.writable, "A log that this daemon writes has no gaps.");
    assert(through > this.#staged, "A skip must move the log forward.");
    this.#staged = through;
  }

  /** Records that everything staged is in the store. */
  commitStaged(): void {
    this.#head = this.#staged;
    Log.#checkOrder(this);
  }

  /** Records that everything staged is in the store, including a skip that ends at `through`. */
  commitSkip(through: number): void {
    assert(through <= this.#staged, "A skip must be staged before it is committed.");
    this.#skipped = through;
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

  markPruned(floor: number): void {
    this.#floor = floor;
  }

  /** Records that another node has the entries up to `seq`. Returns whether that is news. */
  markDelivered(seq: number): boolean {
    if (seq <= this.#delivered) return false;
    this.#delivered = seq;
    return true;
  }

  /** This is static because a private instance method would add a hidden field to each of up to a million logs. */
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
