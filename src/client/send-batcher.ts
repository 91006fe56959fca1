import { batchLength, limits } from "../limits.js";
import type { Method } from "../protocol/api/methods.js";
import { messagesAfter } from "../protocol/model/following.js";
import type { Message } from "../protocol/model/message.js";
import { wellFormed } from "../text/well-formed.js";
import type { Call, Connection } from "./connection.js";

interface Queued {
  method: Method;
  params: { to: string; text: string };
  /** Whether it is a send of nothing but a text, and so may join others. */
  plain: boolean;
  resolve(result: Message): void;
  reject(error: unknown): void;
}

/** Fewer sends than this gain too little to make later calls wait. */
const smallestBatch = 8;

/**
 * Turns a burst of plain sends to one target into one request. The daemon may take only some of a batch, so later
 * calls wait for its answer. Whatever it does not take goes again one by one, and so gets an answer of its own.
 */
export class SendBatcher {
  #queue: Queued[] = [];
  #sendsInFlight = 0;
  /** The last sends went as a batch, so the next is probably the start of another. */
  #bursting = false;
  #busy = false;
  /** A daemon that has refused a batch is probably too old for them, or has a rate limit. */
  #batchesWork = true;

  constructor(private readonly connection: Pick<Connection, "call">) {}

  readonly call: Call = (method, params) =>
    this.#busy
      ? (this.#enqueue(method, params as never, false) as never)
      : this.connection.call(method, params);

  send(to: string, text: string): Promise<Message> {
    const params = { to, text };
    if (!this.#batchesWork) return this.call("send", params);
    if (this.#busy || this.#bursting || this.#sendsInFlight > 0)
      return this.#enqueue("send", params, typeof text === "string");
    this.#sendsInFlight++;
    const sent = this.connection.call("send", params);
    sent.then(this.#onAnswered, this.#onAnswered);
    return sent;
  }

  readonly #onAnswered = (): void => void this.#sendsInFlight--;

  #enqueue(method: Method, params: Queued["params"], plain: boolean): Promise<Message> {
    if (!this.#busy) process.nextTick(this.#flush);
    this.#busy = true;
    return new Promise((resolve, reject) => this.#queue.push({ method, params, plain, resolve, reject }));
  }

  readonly #flush = (): void => {
    const queue = this.#queue;
    for (let at = 0; at < queue.length; ) {
      const end = this.#endOfRun(at);
      this.#bursting = end - at >= smallestBatch;
      if (this.#bursting) {
        void this.#sendBatch(queue.splice(0, end).slice(at));
        return;
      }
      for (; at < end; at++) this.#sendAlone(queue[at] as Queued);
    }
    this.#queue = [];
    this.#busy = false;
  };

  #endOfRun(start: number): number {
    const { to } = (this.#queue[start] as Queued).params ?? {};
    const last = Math.min(this.#queue.length, start + limits.textsPerSend);
    let end = start;
    for (let length = 0; end < last && this.#batchesWork; end++) {
      const { plain, params } = this.#queue[end] as Queued;
      if (!plain || params.to !== to) break;
      length += params.text.length;
      if (length > batchLength) break;
    }
    return Math.max(end, start + 1);
  }

  #sendAlone({ method, params, resolve, reject }: Queued): void {
    this.connection.call(method as "send", params).then(resolve, reject);
  }

  async #sendBatch(batch: Queued[]): Promise<void> {
    const [text, ...more] = batch.map(({ params }) => params.text);
    let taken = 0;
    try {
      const to = (batch[0] as Queued).params.to;
      const { count = 1, ...first } = await this.connection.call("send", { to, text, more });
      const messageAt = messagesAfter(first);
      for (const { params, resolve } of batch.slice(0, count))
        resolve(messageAt(taken++, wellFormed(params.text)));
    } catch {
      // A refused batch stored nothing. If the connection has ended, each send fails with the reason.
    }
    if (taken < batch.length) this.#batchesWork = false;
    for (const queued of batch.slice(taken)) this.#sendAlone(queued);
    // This lets the callers who have just been answered add their next sends first.
    process.nextTick(this.#flush);
  }
}
