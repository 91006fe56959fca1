import { codeOf } from "../errors.js";
import { batchLength } from "../limits.js";
import type { Method, Params } from "../protocol/api/methods.js";
import { messagesAfter } from "../protocol/model/following.js";
import type { Message } from "../protocol/model/message.js";
import { wellFormed } from "../text/well-formed.js";
import type { Call, Connection } from "./connection.js";

/** A send that can join others. */
export interface SimpleSend {
  to: string;
  text: string;
  once?: string;
}

interface Queued {
  method: Method;
  params: SimpleSend;
  /** Whether `params` really is a `SimpleSend`. */
  simple: boolean;
  resolve(result: Message): void;
  reject(error: unknown): void;
}

/** Fewer sends than this gain too little to make other calls wait. */
const smallestBatch = 8;
/** A batch of this size leaves at once, so that the daemon can start on it while the next one is made. */
const fullBatch = 64;

/**
 * Turns a burst of sends to one target into a few requests. If the daemon takes only some of a batch, it refuses those
 * behind it, because their `offset` is wrong. What is left then goes one by one, so that each send gets its own answer.
 * Other calls wait until every batch is answered, and so all calls keep their order.
 */
export class SendBatcher {
  #queue: Queued[] = [];
  /** The unanswered sends of each batch, oldest first. */
  readonly #batches = new Set<Queued[]>();
  #batchesInFlight = 0;
  #loneSendsInFlight = 0;
  /** How many messages the batches have stored, and how many they will have stored if all goes well. */
  #stored = 0;
  #offset = 0;
  #flushScheduled = false;
  /** Batches were answered in this turn, so the next send is probably the start of another. */
  #bursting = false;
  #cutShort = false;
  /** It becomes false if the daemon is too old for batches, or slows them down. */
  #batchesWork = true;

  constructor(private readonly connection: Pick<Connection, "call">) {}

  readonly call: Call = (method, params) =>
    this.#queue.length + this.#batches.size > 0
      ? (this.#enqueue(method, params as never, false) as never)
      : this.connection.call(method, params);

  send(params: SimpleSend): Promise<Message> {
    if (!this.#batchesWork) return this.call("send", params);
    if (this.#bursting || this.#loneSendsInFlight + this.#queue.length + this.#batches.size > 0)
      return this.#enqueue("send", params, true);
    this.#loneSendsInFlight++;
    const sent = this.connection.call("send", params);
    sent.then(this.#onLoneAnswer, this.#onLoneAnswer);
    return sent;
  }

  readonly #onLoneAnswer = (): void => void this.#loneSendsInFlight--;

  #enqueue(method: Method, params: SimpleSend, simple: boolean): Promise<Message> {
    return new Promise((resolve, reject) => {
      if (this.#queue.push({ method, params, simple, resolve, reject }) === fullBatch) this.#flush();
      else this.#flushSoon();
    });
  }

  #flushSoon(): void {
    if (!this.#flushScheduled) process.nextTick(this.#onTick);
    this.#flushScheduled = true;
  }

  readonly #onTick = (): void => {
    this.#flushScheduled = this.#bursting = false;
    this.#flush();
  };

  #flush(): void {
    if (this.#cutShort && this.#batchesInFlight > 0) return;
    if (this.#cutShort) {
      for (const batch of this.#batches) for (const queued of batch) this.#sendAlone(queued);
      this.#batches.clear();
      this.#offset = this.#stored;
      this.#cutShort = false;
    }
    const queue = this.#queue;
    let at = 0;
    while (at < queue.length) {
      const run = this.#runAt(at);
      if (run.length >= (this.#batches.size > 0 ? 1 : smallestBatch)) {
        at += run.length;
        void this.#sendBatch(run);
      } else if (this.#batches.size > 0) break;
      else this.#sendAlone(queue[at++] as Queued);
    }
    if (at > 0) this.#queue = queue.slice(at);
  }

  /** Returns the sends, from this place in the queue, that can go in one batch. */
  #runAt(start: number): Queued[] {
    const run = this.#batchesWork ? this.#queue.slice(start, start + fullBatch) : [];
    const first = run[0]?.params;
    let length = 0;
    const end = run.findIndex(({ simple, params }) => {
      if (!simple || params.to !== first?.to || typeof params.once !== typeof first.once) return true;
      length += params.text.length;
      return length > batchLength;
    });
    return end < 0 ? run : run.slice(0, end);
  }

  #sendAlone({ method, params, resolve, reject }: Queued): void {
    this.connection.call(method as "send", params).then(resolve, reject);
  }

  async #sendBatch(batch: Queued[]): Promise<void> {
    const { to, text, once } = (batch[0] as Queued).params;
    const rest = batch.slice(1);
    const offset = this.#offset;
    const params: Params<"send"> = { to, text, more: rest.map((each) => each.params.text), offset };
    if (once !== undefined) Object.assign(params, { once, moreOnce: rest.map((each) => each.params.once) });
    this.#offset += batch.length;
    this.#batches.add(batch);
    this.#batchesInFlight++;
    try {
      const { count = 1, ...first } = await this.connection.call("send", params);
      const messageAt = messagesAfter(first);
      if (!first.duplicate) this.#stored += count;
      for (const [at, { params, resolve }] of batch.splice(0, count).entries())
        resolve(at === 0 ? first : messageAt(at, wellFormed(params.text)));
      if (batch.length > 0 && first.warning) this.#batchesWork = false;
      this.#cutShort ||= first.duplicate === true;
    } catch (error) {
      // After an unexpected error, nobody knows what was stored.
      if (codeOf(error) === "internal") for (const { reject } of batch.splice(0)) reject(error);
      // A refused batch stored nothing. If the connection has ended, each send fails with the reason.
      if (offset === this.#stored && !this.#cutShort) this.#batchesWork = false;
    }
    this.#batchesInFlight--;
    if (batch.length === 0) this.#batches.delete(batch);
    else this.#cutShort = true;
    this.#bursting = true;
    this.#flushSoon();
  }
}
