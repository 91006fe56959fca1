import type { WaitFor } from "../../protocol/api/methods.js";
import { formatMessageId, parseMessageId } from "../../protocol/model/ids.js";
import type { BodyOf } from "../../protocol/wire/frames.js";
import type { Cancel, Clock } from "./environment.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";
import type { Log } from "./log.js";
import type { Relay } from "./relay.js";

/** Who must have the message: this many other nodes, or the nodes with these names. */
export type WaitCondition = number | readonly string[];

export interface WaitResult {
  met: boolean;
  nodes: string[];
  missing: string[];
}

export interface WaitRequest {
  log: Log;
  seq: number;
  condition: WaitCondition;
  /** Whether the nodes must have the message's file too. */
  file: boolean;
  timeoutMs: number;
}

interface Wait extends WaitRequest {
  /** The nodes that are known to have the message on disk. */
  confirmedBy: Set<string>;
  cancelTimeout: Cancel;
  cancelRetry: Cancel | null;
  done(result: WaitResult): void;
}

const firstRetryMs = 1000;
const maxRetryMs = 8000;

/**
 * Waits until other nodes have a message on disk. A linked peer shows that by its head where it can, and other
 * nodes are asked for a receipt. `Receipts` is the answering side.
 */
export class Waits {
  readonly #byLog = new Map<string, Set<Wait>>();
  /** How far peers have been asked to sync each log, so that a batch of waits asks only once. */
  readonly #syncRequestedThrough = new WeakMap<Log, number>();

  constructor(
    private readonly node: string,
    private readonly peers: LinkedPeers,
    private readonly relay: Relay,
    private readonly clock: Clock,
  ) {
    relay.listen((body, returnPath) => {
      if (body.t === "receipt") this.#onReceipt(body.message, returnPath.at(-1) ?? "");
    });
  }

  /** Resolves a client's `wait` option for a message to `dest`. For `true`, the result depends on who is linked now. */
  waitConditionOf(waitFor: Exclude<WaitFor, false>, dest: string | null): WaitCondition {
    if (waitFor !== true) return waitFor;
    if (dest !== null) return [dest];
    return this.peers.size > 0 ? [...this.peers.keys()] : 1;
  }

  /** Starts a wait. The message should be durable here already, since peers are asked to sync only that far. */
  add(request: WaitRequest, done: (result: WaitResult) => void): Cancel {
    const wait: Wait = {
      ...request,
      done,
      confirmedBy: new Set(),
      cancelRetry: null,
      cancelTimeout: this.clock.after(request.timeoutMs, () => this.#finish(wait)),
    };
    this.#byLog.set(wait.log.id, (this.#byLog.get(wait.log.id) ?? new Set()).add(wait));
    for (const peer of this.peers.values()) {
      if (this.#canTrustHead(peer, wait) && peer.headOf(wait.log) >= wait.seq)
        wait.confirmedBy.add(peer.node);
    }
    if (this.#isMet(wait)) this.#finish(wait);
    else this.#requestConfirmation(wait, firstRetryMs);
    return () => this.#remove(wait);
  }

  isWaitingOn(log: Log): boolean {
    return this.#byLog.has(log.id);
  }

  onHead(peer: LinkedPeer, log: Log, head: number): void {
    for (const wait of this.#byLog.get(log.id) ?? []) {
      if (head < wait.seq || wait.confirmedBy.has(peer.node)) continue;
      if (this.#canTrustHead(peer, wait)) this.#confirm(wait, peer.node);
      else this.relay.send([this.node, peer.node], this.#receiptRequest(wait));
    }
  }

  /**
   * Whether the peer's head can stand in for a receipt. A head says nothing about files. It also moves past
   * skipped messages, and only a log's origin is told about those.
   */
  #canTrustHead(peer: LinkedPeer, { log, seq, file }: Wait): boolean {
    return !file && log.origin === this.node && seq > peer.unverifiedThrough(log);
  }

  #onReceipt(message: string, node: string): void {
    const id = parseMessageId(message);
    if (!id) return;
    for (const wait of this.#byLog.get(id.log) ?? []) if (wait.seq === id.seq) this.#confirm(wait, node);
  }

  #confirm(wait: Wait, node: string): void {
    wait.confirmedBy.add(node);
    if (this.#isMet(wait)) this.#finish(wait);
  }

  #isMet(wait: Wait): boolean {
    if (typeof wait.condition === "number") return wait.confirmedBy.size >= wait.condition;
    return wait.condition.every((node) => node === this.node || wait.confirmedBy.has(node));
  }

  #missing({ condition, confirmedBy }: Wait): string[] {
    const wanted = typeof condition === "number" ? [...this.peers.keys()] : condition;
    return wanted.filter((node) => node !== this.node && !confirmedBy.has(node));
  }

  #receiptRequest(wait: Wait): BodyOf<"receipt?"> {
    const nodes = typeof wait.condition === "number" ? null : this.#missing(wait);
    return { t: "receipt?", message: formatMessageId(wait.log.id, wait.seq), nodes, file: wait.file };
  }

  #requestConfirmation(wait: Wait, retryMs: number): void {
    const missing = this.#missing(wait);
    const linked = missing.flatMap((node) => this.peers.get(node) ?? []);
    const shortfall =
      typeof wait.condition === "number" ? wait.condition - wait.confirmedBy.size : missing.length;
    // When any nodes will do, more distant ones can stand in for a linked peer that is stuck.
    const overdue = typeof wait.condition === "number" && retryMs > firstRetryMs;
    if (wait.log.dest === null && (overdue || linked.length < shortfall))
      this.relay.flood(this.#receiptRequest(wait));
    else {
      const needsSync = wait.seq > (this.#syncRequestedThrough.get(wait.log) ?? 0);
      this.#syncRequestedThrough.set(wait.log, wait.log.durable);
      for (const peer of linked) {
        if (!this.#canTrustHead(peer, wait))
          this.relay.send([this.node, peer.node], this.#receiptRequest(wait));
        else if (needsSync) peer.sink.send({ t: "hurry", log: wait.log.id, seq: wait.log.durable });
      }
    }
    wait.cancelRetry = this.clock.after(retryMs, () =>
      this.#requestConfirmation(wait, Math.min(2 * retryMs, maxRetryMs)),
    );
  }

  #finish(wait: Wait): void {
    this.#remove(wait);
    const met = this.#isMet(wait);
    wait.done({ met, nodes: [...wait.confirmedBy].sort(), missing: met ? [] : this.#missing(wait).sort() });
  }

  #remove(wait: Wait): void {
    wait.cancelTimeout();
    wait.cancelRetry?.();
    const waits = this.#byLog.get(wait.log.id);
    waits?.delete(wait);
    if (waits?.size === 0) this.#byLog.delete(wait.log.id);
  }
}
