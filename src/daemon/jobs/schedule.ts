import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { ChatError, codeOf, messageOf, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import { type Scheduled, scheduledSchema } from "../../protocol/api/job-methods.js";
import { idFromBytes, idLength } from "../../protocol/model/ids.js";
import { isoTime } from "../../protocol/model/message.js";
import { formatBytes } from "../../text/units.js";
import type { RateLimiter } from "../admin/rate-limiter.js";
import type { ScheduledMessages, ScheduledRow } from "../store/scheduled-messages.js";
import { newId } from "../system/new-id.js";
import type { Delegate } from "./delegate.js";

const storedSchema = scheduledSchema
  .omit({ id: true, at: true, error: true })
  .extend({ once: z.string().optional(), token: z.string().optional() });

export type Later = z.infer<typeof storedSchema>;

interface Waiting extends ScheduledRow {
  /** Why the last attempt failed, and when to try again by the monotonic clock. */
  failure?: { error: string; retryAt: number };
  /** It is true once the message has been handed over, and can no longer be cancelled. */
  sending?: boolean;
}

/** One user's messages. They go one at a time, so that they keep their order and hold up nobody else's. */
interface Queue {
  byId: Map<string, Waiting>;
  bytes: number;
  busy: boolean;
}

/** The wall clock may be set at any time, so it is read this often while any message waits. */
const tickMs = 1000;
const retryMs = 15_000;

/** Sends messages when the wall clock reaches their time. A message that is refused stays, and is tried again. */
export class Schedule {
  readonly #queues = new Map<string, Queue>();
  #timer: NodeJS.Timeout | undefined;
  /** No message is due before this. */
  #firstDue = Number.POSITIVE_INFINITY;
  #running = false;

  constructor(
    private readonly store: ScheduledMessages,
    private readonly delegate: Pick<Delegate, "send" | "isRevoked">,
    private readonly rateLimiter: Pick<RateLimiter, "take">,
  ) {
    for (const row of store.all()) this.#enqueue(row);
  }

  start(): void {
    this.#running = true;
    this.#arm();
  }

  stop(): void {
    this.#running = false;
    clearTimeout(this.#timer);
  }

  /** Resolves once the message is on disk. If its once-key is waiting already, that message stands for it. */
  async add(user: string, due: number, later: Later): Promise<Scheduled> {
    const id = later.once === undefined ? newId() : idForKey(user, later);
    const earlier = this.#queues.get(user)?.byId.get(id);
    const scheduled = earlier
      ? present(earlier, this.#read(id) ?? later)
      : present(this.#insert({ id, user, due }, JSON.stringify(later)), later);
    await this.store.sync();
    return scheduled;
  }

  /** Yields the user's messages, soonest first. */
  *of(user: string): Generator<Scheduled> {
    for (const row of inOrder(this.#queues.get(user))) {
      const later = this.#read(row.id);
      if (later && !this.delegate.isRevoked({ user, ...later })) yield present(row, later);
    }
  }

  find(user: string, id: string): Scheduled | null {
    const row = this.#queues.get(user)?.byId.get(id);
    const later = row && !row.sending ? this.#read(id) : null;
    return row && later ? present(row, later) : null;
  }

  cancel(user: string, id: string): Promise<void> {
    this.#remove(user, id);
    return this.store.sync();
  }

  #insert(fields: Omit<ScheduledRow, "bytes">, message: string): ScheduledRow {
    const row = { ...fields, bytes: Buffer.byteLength(message) };
    this.#checkRoom(row);
    try {
      this.store.add(row, message);
    } catch (error) {
      throw storageError(error);
    }
    this.#enqueue(row);
    this.#arm();
    return row;
  }

  #checkRoom({ user, bytes }: ScheduledRow): void {
    const queue = this.#queues.get(user);
    if (!queue) return;
    if (queue.byId.size < limits.scheduledPerUser && queue.bytes + bytes <= limits.scheduledBytesPerUser)
      return;
    throw new ChatError(
      "limit",
      `You may have ${limits.scheduledPerUser} scheduled messages on a node, or ${formatBytes(limits.scheduledBytesPerUser)} of them. Cancel some first.`,
    );
  }

  #enqueue(row: ScheduledRow): void {
    const queue = this.#queues.get(row.user) ?? { byId: new Map(), bytes: 0, busy: false };
    this.#queues.set(row.user, queue);
    queue.byId.set(row.id, row);
    queue.bytes += row.bytes;
    this.#firstDue = Math.min(this.#firstDue, row.due);
  }

  #remove(user: string, id: string): void {
    const queue = this.#queues.get(user);
    const row = queue?.byId.get(id);
    if (!queue || !row) return;
    this.store.remove(id);
    queue.byId.delete(id);
    queue.bytes -= row.bytes;
    if (queue.byId.size === 0) this.#queues.delete(user);
  }

  /** Returns null for a row that damage has made senseless. */
  #read(id: string): Later | null {
    const json = this.store.messageOf(id);
    try {
      return storedSchema.parse(JSON.parse(json ?? ""));
    } catch {
      return null;
    }
  }

  #arm(): void {
    clearTimeout(this.#timer);
    if (!this.#running || this.#queues.size === 0) return;
    const waitMs = Math.min(tickMs, Math.max(0, this.#firstDue - Date.now()));
    this.#timer = setTimeout(() => this.#tick(), waitMs).unref();
  }

  #tick(): void {
    const now = Date.now();
    if (now >= this.#firstDue) {
      this.#firstDue = Number.POSITIVE_INFINITY;
      for (const queue of this.#queues.values()) {
        // What is due already and stays, because it is being sent or was refused, is looked at again a tick later.
        for (const { due } of queue.byId.values())
          this.#firstDue = Math.min(this.#firstDue, due > now ? due : now + tickMs);
        if (!queue.busy) void this.#sendDue(queue, now);
      }
    }
    this.#arm();
  }

  async #sendDue(queue: Queue, now: number): Promise<void> {
    queue.busy = true;
    const isReady = ({ due, failure }: Waiting) => due <= now && performance.now() >= (failure?.retryAt ?? 0);
    for (const row of inOrder(queue, isReady)) {
      try {
        const delayMs = this.rateLimiter.take(row.user);
        if (delayMs > 0) await sleep(delayMs, null, { ref: false });
        if (this.#running && queue.byId.get(row.id) === row) await this.#send(row);
      } catch (error) {
        row.sending = false;
        row.failure = { error: messageOf(error), retryAt: performance.now() + retryMs };
      }
    }
    queue.busy = false;
  }

  /** The once-key makes it safe to send again if the daemon dies before the row is removed. */
  async #send(row: Waiting): Promise<void> {
    const { id, user } = row;
    const later = this.#read(id);
    row.sending = true;
    if (later && !this.delegate.isRevoked({ user, ...later })) {
      const { token: _, once = `scheduled ${id}`, ...message } = later;
      await this.delegate.send({ user }, { ...message, once }).catch((error) => {
        // The message that it answers may have been pruned meanwhile.
        if (codeOf(error) !== "not_found") throw error;
        return this.delegate.send({ user }, { ...message, replyTo: undefined, once });
      });
    }
    if (this.#running) this.#remove(user, id);
  }
}

function inOrder(queue: Queue | undefined, keep: (row: Waiting) => boolean = () => true): Waiting[] {
  return [...(queue?.byId.values() ?? [])].filter(keep).sort((a, b) => a.due - b.due);
}

function idForKey(user: string, { to, once }: Later): string {
  const hash = createHash("sha256").update(JSON.stringify([user, to, once]));
  return idFromBytes(hash.digest().subarray(0, idLength));
}

function present({ id, due, failure }: Waiting, { once: _, token: __, ...message }: Later): Scheduled {
  return { id, at: isoTime(due), ...message, ...(failure && { error: failure.error }) };
}
