import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Message, Subscription } from "../../client/index.js";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatDuration } from "../../text/units.js";
import { Backlog } from "./backlog.js";
import type { Bookmark, Place } from "./bookmark.js";
import type { Batch, Destination } from "./destination.js";
import { Pacer } from "./pacer.js";
import type { Selection } from "./selection.js";

export interface ForwarderSettings {
  client: Client;
  selection: Selection;
  destination: Destination;
  bookmark: Bookmark;
  /** If set, a message waits this long, and is then forwarded only if it is still unread. */
  unreadMs: number | undefined;
  /** Whether a flood becomes a digest. */
  digests: boolean;
  log(text: string): void;
}

/** A message waits this long, so that a burst is seen as one, and an alert that is withdrawn at once never leaves. */
const gatherMs = 250;
const retry = { firstMs: 1000, longestMs: 60_000 };
/** While messages wait, the plan for them is made again this often. */
const replanMs = 1000;
/** The place moves past unwanted messages too, but that is saved only this often. */
const saveEveryMs = 10_000;
/** A stop waits this long for a request in flight, so that the next start does not repeat it. */
const lastRequestMs = 5000;

/** Passes messages from a subscription to a destination. A message is passed at least once, and nearly always only once. */
export class Forwarder {
  readonly #pacer = new Pacer();
  #backlog!: Backlog;
  #saved: Place | null = null;
  #savedAt = 0;
  #failures = 0;
  #problem: string | null = null;
  #inFlight: Promise<unknown> | undefined;
  #stopping = false;
  #wake = () => {};

  constructor(private readonly settings: ForwarderSettings) {}

  /** It ends only by throwing, as it does when its token is revoked. */
  async run(): Promise<void> {
    const { bookmark, selection, destination, log } = this.settings;
    await bookmark.lock();
    const resumed = bookmark.load();
    const subscription = await this.#subscribe(resumed);
    const start = { cursor: subscription.cursor, time: resumed?.time ?? new Date().toISOString() };
    bookmark.save(start);
    this.#backlog = new Backlog(start);
    log(
      `Forwarding ${selection.description} to ${destination.name}${resumed ? ", from where it last stopped" : ""}.`,
    );
    await Promise.all([this.#receive(subscription), this.#send()]);
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.race([this.#inFlight, sleep(lastRequestMs)]);
    if (this.#backlog) this.#save();
  }

  async #subscribe(place: Place | null): Promise<Subscription> {
    const { client, selection, log } = this.settings;
    const options = { to: selection.subscribed, present: false };
    try {
      return await client.subscribe({ ...options, after: place?.cursor });
    } catch (error) {
      if (!(error instanceof ChatError) || error.code !== "bad_cursor" || !place) throw error;
      if (error.data.foreign) {
        log(
          `This node's store is not the one that was last read, so forwarding starts again at ${place.time}.`,
        );
        return client.subscribe({ ...options, since: place.time });
      }
      log(
        "The store no longer reaches back to where forwarding stopped, so some messages may have been missed.",
      );
      return client.subscribe({ ...options, after: String(error.data.resume) });
    }
  }

  async #receive(first: Subscription): Promise<void> {
    for (let subscription = first; ; ) {
      try {
        for await (const message of subscription) await this.#take(message);
        return;
      } catch (error) {
        if (codeOf(error) !== "bad_cursor") throw error;
        subscription = await this.#subscribe({ ...this.#backlog.place, cursor: subscription.cursor });
      }
    }
  }

  async #take(message: Message): Promise<void> {
    const { selection, unreadMs = 0 } = this.settings;
    const backlog = this.#backlog;
    if (message.replaces !== undefined) backlog.revise(message);
    if (message.replaces !== undefined || message.deleted || !(await selection.includes(message)))
      return backlog.pass(message);
    const wasEmpty = backlog.nextReadyAt === Number.POSITIVE_INFINITY;
    backlog.add(message, performance.now() + unreadMs);
    if (wasEmpty) this.#wake();
    while (backlog.isFull) await sleep(gatherMs);
  }

  async #send(): Promise<void> {
    while (!this.#stopping) {
      const idleMs = this.#backlog.nextReadyAt + gatherMs - performance.now();
      if (performance.now() - this.#savedAt >= saveEveryMs) this.#save();
      if (idleMs > 0) await this.#idle(Math.min(idleMs, saveEveryMs));
      else {
        const waitMs = await this.#sendNext();
        if (waitMs > 0) await sleep(waitMs);
      }
    }
  }

  #idle(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.#wake = () => resolve(void clearTimeout(timer));
    });
  }

  /** Returns how long to wait before the next. */
  async #sendNext(): Promise<number> {
    const { digests, unreadMs } = this.settings;
    const now = performance.now();
    const ready = this.#backlog.ready(now, digests ? Number.POSITIVE_INFINITY : 1);
    const plan = digests ? this.#pacer.plan(ready, now, this.#backlog.isFull) : { count: 1 };
    if ("waitMs" in plan) return Math.min(plan.waitMs, replanMs);
    if (unreadMs !== undefined) {
      const dropped = await this.#dropRead(ready);
      if (dropped !== 0) return dropped === null ? replanMs : 0;
    }
    const [first, ...rest] = ready.slice(0, plan.count);
    if (!first || this.#stopping) return 0;
    const delivering = this.#deliver([first, ...rest]);
    this.#inFlight = delivering;
    return delivering;
  }

  /** Returns how many of the messages have been read, or null if the daemon is away. */
  async #dropRead(messages: readonly Message[]): Promise<number | null> {
    let dropped = 0;
    for (let at = 0; at < messages.length; at += limits.pageMessages) {
      const ids = messages.slice(at, at + limits.pageMessages).map(({ id }) => id);
      const answer = await this.settings.client.call("unread", { ids }).catch((error) => {
        if (codeOf(error) === "no_daemon" || codeOf(error) === "limit") return null;
        throw error;
      });
      if (!answer) return null;
      const unread = new Set(answer.ids);
      for (const id of ids) if (!unread.has(id)) this.#backlog.remove(id);
      dropped += ids.length - unread.size;
    }
    return dropped;
  }

  async #deliver(batch: Batch): Promise<number> {
    const { destination, log } = this.settings;
    const outcome = await destination.deliver(batch, this.#failures + 1);
    if (outcome.state === "failed") {
      const backoffMs = Math.min(retry.firstMs * 2 ** this.#failures++, retry.longestMs);
      const waitMs = Math.max(backoffMs, outcome.afterMs ?? 0);
      if (outcome.reason !== this.#problem)
        log(
          `Cannot forward to ${destination.name}, and will try again in ${formatDuration(waitMs)}. ${outcome.reason}`,
        );
      this.#problem = outcome.reason;
      return waitMs;
    }
    if (outcome.state === "refused") {
      const what =
        batch.length === 1
          ? `message ${batch[0].id}`
          : `a digest of ${batch.length} messages from ${batch[0].id} on`;
      log(`Gave up on ${what}, which ${destination.name} refused. ${outcome.reason}`);
    } else if (this.#problem !== null) log(`Forwarding to ${destination.name} works again.`);
    [this.#failures, this.#problem] = [0, null];
    this.#pacer.noteSent(batch, performance.now());
    for (const { id } of batch) this.#backlog.remove(id);
    this.#save();
    return destination.spacingMs;
  }

  /** A full home folder must not stop the notifications. It only makes a restart repeat some. */
  #save(): void {
    const { place } = this.#backlog;
    this.#savedAt = performance.now();
    if (place === this.#saved) return;
    this.#saved = place;
    try {
      this.settings.bookmark.save(place);
    } catch (error) {
      this.settings.log(messageOf(error));
    }
  }
}
