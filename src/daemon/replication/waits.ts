import type { WaitFor } from "../../protocol/api.js";
import type { BodyOf } from "../../protocol/frames.js";
import { formatMessageId } from "../../protocol/ids.js";
import type { Log } from "./catalog.js";
import type { Neighbour, Neighbours } from "./neighbour.js";
import type { Cancel, Clock } from "./ports.js";
import type { Relay } from "./relay.js";

/** So many other nodes, or these. */
export type Need = number | readonly string[];

export interface WaitResult {
  met: boolean;
  nodes: string[];
  missing: string[];
}

export interface WaitRequest {
  log: Log;
  seq: number;
  need: Need;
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
  readonly #byLog = new Map<Log, Set<Wait>>();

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
  needOf(waitFor: Exclude<WaitFor, false>, dest: string | null): Need {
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
    this.#byLog.set(wait.log, (this.#byLog.get(wait.log) ?? new Set()).add(wait));
    for (const neighbour of this.neighbours.values()) {
      if (!wait.file && neighbour.headOf(wait.log) >= wait.seq) wait.have.add(neighbour.node);
    }
    if (this.#met(wait)) this.#finish(wait);
    else this.#ask(wait, firstAskAgainMs);
    return () => this.#remove(wait);
  }

  onHead(neighbour: Neighbour, log: Log, head: number): void {
    for (const wait of this.#byLog.get(log) ?? []) {
      if (head < wait.seq) continue;
      if (!wait.file) this.#credit(wait, neighbour.node);
      else if (!wait.have.has(neighbour.node))
        this.relay.send([this.node, neighbour.node], this.#question(wait));
    }
  }

  #onReceipt(message: string, node: string): void {
    for (const waits of this.#byLog.values()) {
      for (const wait of waits)
        if (formatMessageId(wait.log.id, wait.seq) === message) this.#credit(wait, node);
    }
  }

  #credit(wait: Wait, node: string): void {
    wait.have.add(node);
    if (this.#met(wait)) this.#finish(wait);
  }

  #met(wait: Wait): boolean {
    if (typeof wait.need === "number") return wait.have.size >= wait.need;
    return wait.need.every((node) => node === this.node || wait.have.has(node));
  }

  #missing({ need, have }: Wait): string[] {
    const wanted = typeof need === "number" ? [...this.neighbours.keys()] : need;
    return wanted.filter((node) => node !== this.node && !have.has(node));
  }

  #question(wait: Wait): BodyOf<"receipt?"> {
    const nodes = typeof wait.need === "number" ? null : this.#missing(wait);
    return { t: "receipt?", message: formatMessageId(wait.log.id, wait.seq), nodes, file: wait.file };
  }

  #ask(wait: Wait, againMs: number): void {
    const missing = this.#missing(wait);
    const linked = missing.filter((node) => this.neighbours.has(node));
    const shortfall = typeof wait.need === "number" ? wait.need - wait.have.size : missing.length;
    if (wait.log.dest === null && linked.length < shortfall) this.relay.flood(this.#question(wait));
    else if (wait.file) for (const node of linked) this.relay.send([this.node, node], this.#question(wait));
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
    const waits = this.#byLog.get(wait.log);
    waits?.delete(wait);
    if (waits?.size === 0) this.#byLog.delete(wait.log);
  }
}
