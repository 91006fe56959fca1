import type { FrameSink } from "./environment.js";
import { type Log, SeqByLog } from "./log.js";

/**
 * What a peer has told this node about its logs. It is forgotten when the link ends.
 * The numbers are only the peer's word, so nothing is asserted about them.
 */
export class LinkedPeer {
  readonly #heads = new SeqByLog();
  readonly #floors = new SeqByLog();
  readonly #gaps = new SeqByLog();
  readonly #damaged = new SeqByLog();
  readonly #unverified = new Map<Log, number>();
  #headsComplete = false;
  #linked = true;

  constructor(
    readonly node: string,
    readonly sink: FrameSink,
    /** When the link came up, by `Clock.elapsed`. */
    readonly linkedAt: number,
  ) {}

  /** Whether the full list of heads, which the peer sends when the link comes up, has arrived. */
  get headsComplete(): boolean {
    return this.#headsComplete;
  }

  get linked(): boolean {
    return this.#linked;
  }

  /** The last entry of the log that is durable on the peer. */
  headOf(log: Log): number {
    return this.#heads.get(log);
  }

  /** The peer cannot supply the entries up to here, as far as this node has found out. */
  floorOf(log: Log): number {
    return Math.max(this.#floors.get(log), this.#gaps.get(log));
  }

  /** The end of a gap that the peer may be able to fill after a repair, or 0. */
  damagedThrough(log: Log): number {
    return this.#damaged.get(log);
  }

  /**
   * The peer may have skipped entries up to here, so its head does not prove that it has them.
   * This is tracked only for this node's own logs.
   */
  unverifiedThrough(log: Log): number {
    return this.#unverified.get(log) ?? 0;
  }

  /** Whether the peer has got further with the log than this node, even if it has pruned the entries since. */
  isAhead(log: Log): boolean {
    return this.#linked && Math.max(this.headOf(log), this.floorOf(log)) > log.staged;
  }

  setHead(log: Log, head: number): void {
    this.#heads.set(log, head);
  }

  setFloor(log: Log, floor: number): void {
    this.#floors.set(log, floor);
  }

  /** Records the end of a gap. Unlike a floor, it does not say that the peer lacks all the entries before it. */
  setGap(log: Log, through: number, damaged = false): void {
    this.#gaps.set(log, through);
    this.#damaged.set(log, damaged ? through : 0);
  }

  markUnverified(log: Log, through: number): void {
    this.#unverified.set(log, Math.max(through, this.unverifiedThrough(log)));
  }

  forget(log: Log): void {
    this.#heads.set(log, 0);
    this.#floors.set(log, 0);
    this.setGap(log, 0);
    this.#unverified.delete(log);
  }

  markHeadsComplete(): void {
    this.#headsComplete = true;
  }

  markUnlinked(): void {
    this.#linked = false;
  }
}

/** The peers that have a link now, by node name. Only `Replica` adds and removes them. */
export type LinkedPeers = ReadonlyMap<string, LinkedPeer>;
