import type { WaitFor } from "../../protocol/api/methods.js";
import { formatMessageId, parseMessageId } from "../../protocol/model/ids.js";
import type { BodyOf } from "../../protocol/wire/frames.js";
import type { Log } from "./catalog.js";
import type { Cancel, Clock } from "./environment.js";
import type { Neighbour, Neighbours } from "./neighbour.js";
import type { Relay } from "./relay.js";

/** So many other nodes, or these. */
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
  /** The nodes must have its file too, which heads cannot tell. */
  file: boolean;
  timeoutMs: number;
}

interface Wait extends WaitRequest {
  have: Set<string>;
  cancelTimeout: Cancel;
  cancelAsking: Cancel | null;
  done(result: WaitResult): void;
}

const firstAskAgainMs = 1000;
const longestAskAgainMs = 8000;

/** Waits until other nodes have a message on disk. Neighbours tell by their heads; the rest are asked. */
export class Waits {
  readonly #byLog = new Map<string, Set<Wait>>();
  /** How far neighbours have been asked to sync each log: once is enough for a batch of waits. */
  readonly #hurried = new WeakMap<Log, number>();

  constructor(
    private readonly node: string,
    private readonly neighbours: Neighbours,
    private readonly relay: Relay,
    private readonly clock: Clock,
  ) {
    relay.listen((body, back) => {
      if (body.t === "receipt") this.#onReceipt(body.message, back.at(-1) ?? "");
    });
  }

  /** What a request means at this moment, for a message to `dest`. */
  waitConditionOf(waitFor: Exclude<WaitFor, false>, dest: string | null): WaitCondition {
    if (waitFor !== true) return waitFor;
    if (dest !== null) return [dest];
    return this.neighbours.size > 0 ? [...this.neighbours.keys()] : 1;
  }

  /** The message must already be durable here. */
  add(request: WaitRequest, done: (result: WaitResult) => void): Cancel {
    const wait: Wait = {
      ...request,
      done,
      have: new Set(),
      cancelAsking: null,
      cancelTimeout: this.clock.after(request.timeoutMs, () => this.#finish(wait)),
    };
    this.#byLog.set(wait.log.id, (this.#byLog.get(wait.log.id) ?? new Set()).add(wait));
    for (const neighbour of this.neighbours.values()) {
      if (this.#headProves(neighbour, wait) && neighbour.headOf(wait.log) >= wait.seq)
        wait.have.add(neighbour.node);
    }
    if (this.#met(wait)) this.#finish(wait);
    else this.#ask(wait, firstAskAgainMs);
    return () => this.#remove(wait);
  }

  onHead(neighbour: Neighbour, log: Log, head: number): void {
    for (const wait of this.#byLog.get(log.id) ?? []) {
      if (head < wait.seq || wait.have.has(neighbour.node)) continue;
      if (this.#headProves(neighbour, wait)) this.#credit(wait, neighbour.node);
      else this.relay.send([this.node, neighbour.node], this.#question(wait));
    }
  }

  /** A head tells nothing of a file, and it passes skipped messages too. Only their origin hears of those. */
  #headProves({ unproven }: Neighbour, { log, seq, file }: Wait): boolean {
    return !file && log.origin === this.node && seq > (unproven.get(log.id) ?? 0);
  }

  #onReceipt(message: string, node: string): void {
    const id = parseMessageId(message);
    if (!id) return;
    for (const wait of this.#byLog.get(id.log) ?? []) if (wait.seq === id.seq) this.#credit(wait, node);
  }

  #credit(wait: Wait, node: string): void {
    wait.have.add(node);
    if (this.#met(wait)) this.#finish(wait);
  }

  #met(wait: Wait): boolean {
    if (typeof wait.condition === "number") return wait.have.size >= wait.condition;
    return wait.condition.every((node) => node === this.node || wait.have.has(node));
  }

  #missing({ condition, have }: Wait): string[] {
    const wanted = typeof condition === "number" ? [...this.neighbours.keys()] : condition;
    return wanted.filter((node) => node !== this.node && !have.has(node));
  }

  #question(wait: Wait): BodyOf<"receipt?"> {
    const nodes = typeof wait.condition === "number" ? null : this.#missing(wait);
    return { t: "receipt?", message: formatMessageId(wait.log.id, wait.seq), nodes, file: wait.file };
  }

  #ask(wait: Wait, againMs: number): void {
    const missing = this.#missing(wait);
    const linked = missing.flatMap((node) => this.neighbours.get(node) ?? []);
    const shortfall = typeof wait.condition === "number" ? wait.condition - wait.have.size : missing.length;
    // Where any nodes will do, those further off can stand in for a neighbour that is stuck.
    const overdue = typeof wait.condition === "number" && againMs > firstAskAgainMs;
    if (wait.log.dest === null && (overdue || linked.length < shortfall))
      this.relay.flood(this.#question(wait));
    else {
      const hurry = wait.seq > (this.#hurried.get(wait.log) ?? 0);
      this.#hurried.set(wait.log, wait.log.durable);
      for (const neighbour of linked) {
        if (!this.#headProves(neighbour, wait))
          this.relay.send([this.node, neighbour.node], this.#question(wait));
        else if (hurry) neighbour.sink.send({ t: "hurry", log: wait.log.id, seq: wait.log.durable });
      }
    }
    wait.cancelAsking = this.clock.after(againMs, () =>
      this.#ask(wait, Math.min(2 * againMs, longestAskAgainMs)),
    );
  }

  #finish(wait: Wait): void {
    this.#remove(wait);
    const met = this.#met(wait);
    wait.done({ met, nodes: [...wait.have].sort(), missing: met ? [] : this.#missing(wait).sort() });
  }

  #remove(wait: Wait): void {
    wait.cancelTimeout();
    wait.cancelAsking?.();
    const waits = this.#byLog.get(wait.log.id);
    waits?.delete(wait);
    if (waits?.size === 0) this.#byLog.delete(wait.log.id);
  }
}
