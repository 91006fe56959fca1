import assert from "node:assert/strict";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { NotificationParams, Result } from "../../protocol/api/methods.js";
import { continues, type Entry, reactionKindCode } from "../../protocol/model/entry.js";
import { isGroupTarget } from "../../protocol/model/names.js";
import type { GroupAccess } from "../messaging/group-access.js";
import type { History, SubscriptionStart } from "../messaging/history.js";
import type { Messages } from "../messaging/messages.js";
import type { Segment } from "../replication/environment.js";
import { senderOf } from "../store/log/extra.js";
import type { Store } from "../store/store.js";
import { RecentEntries, type RecentEntry, type StoredEntry } from "./recent-entries.js";
import { messageLine, notificationLine, toRpcError } from "./rpc.js";
import type { Session } from "./session.js";
import type { Json } from "./shared-text.js";

interface Subscription extends SubscriptionStart {
  id: number;
  session: Session;
  /** Every entry up to here has been sent or passed over. */
  position: number;
  /** Whether the user is listed by `who`. */
  present: boolean;
  /** Whether it goes on after the messages that were stored when it began. */
  follow: boolean;
  /** Sends the next few messages. */
  step(): void;
  /** Undoes what the subscription registered with its session. */
  detach(): void;
}

interface SubscriptionServices {
  messages: Pick<Messages, "announcedKindOf" | "asSent" | "audiencesIn">;
  history: Pick<History, "wouldSkipPruned">;
  groupAccess: Pick<GroupAccess, "beforeDelivery">;
  store: Pick<Store, "entries" | "audiences" | "cursors">;
  announcePeople(people: string[]): void;
}

const storeStepBytes = 128 * 1024;
const recentStepEntries = 512;

/**
 * Delivers messages to subscribers, each in its own user's turn. A subscription is only a position, so one that falls
 * behind costs no memory.
 */
export class Subscriptions {
  readonly #bySession = new WeakMap<Session, Map<number, Subscription>>();
  #count = 0;
  /** The subscriptions that have had everything, and wait for the next commit. */
  #upToDate = new Set<Subscription>();
  /** How many subscriptions make each user present. */
  readonly #present = new Map<string, number>();
  readonly #recent = new RecentEntries();
  #lastId = 0;

  constructor(private readonly services: SubscriptionServices) {}

  add(session: Session, start: SubscriptionStart, present: boolean, follow = true): Result<"subscribe"> {
    const ofSession = this.#bySession.get(session) ?? new Map<number, Subscription>();
    if (ofSession.size >= limits.subscriptionsPerClient) {
      throw new ChatError(
        "limit",
        `A connection may have at most ${limits.subscriptionsPerClient} subscriptions. Give one subscription several targets instead.`,
      );
    }
    const cursor = this.services.store.cursors.at(start.position);
    const stopListening = session.whenClosed(() => this.#end(subscription));
    const allowClose = session.keepOpen();
    const subscription: Subscription = {
      ...start,
      id: ++this.#lastId,
      session,
      present,
      follow,
      step: () => this.#step(subscription),
      detach() {
        stopListening();
        allowClose();
      },
    };
    this.#bySession.set(session, ofSession.set(subscription.id, subscription));
    this.#count++;
    if (present) this.#countPresent(session.reader.user, 1);
    // The answer to `subscribe` must be written before the first message.
    setImmediate(() => session.whenWritable(subscription.step));
    return { subscription: subscription.id, cursor };
  }

  remove(session: Session, id: number): void {
    const subscription = this.#bySession.get(session)?.get(id);
    if (!subscription) throw new ChatError("not_found", `This connection has no subscription ${id}.`);
    this.#end(subscription);
  }

  onCommitted(segments: readonly Segment[], firstPosition: number): void {
    if (this.#count === 0) return;
    const { store } = this.services;
    let position = firstPosition;
    for (const { log, seq, entries } of segments) {
      let audience: StoredEntry["audience"] | undefined;
      for (let index = 0; index < entries.length; index++) {
        const entry = entries[index] as Entry;
        // A sender may have two audiences in a group, and a reaction has its message's. If the entry has no row,
        // subscribers go by the store instead.
        const needsRow = isGroupTarget(entry.to) || entry.kind === reactionKindCode;
        if (needsRow) audience = store.entries.at(position)?.audience;
        else if (index === 0 || !continues(entries[index - 1] as Entry, entry))
          audience = store.audiences.find(entry.to, senderOf(entry, log));
        assert(audience || needsRow, "A committed entry must have an audience.");
        if (audience) this.#recent.add({ entry, log, seq: seq + index, position, audience, line: undefined });
        position++;
      }
    }
    const waiting = this.#upToDate;
    this.#upToDate = new Set();
    for (const { session, step } of waiting) session.whenWritable(step);
  }

  #step(subscription: Subscription): void {
    const { entries, cursors } = this.services.store;
    const { session, id, position } = subscription;
    if (!this.#isOpen(subscription)) return;
    let lookup: Promise<unknown> | undefined;
    try {
      // What was stored before the subscription began may have been erased since, which only the store knows.
      const isRecent = position >= subscription.since.through && this.#recent.at(position + 1);
      if (isRecent) lookup = this.#sendRecent(subscription);
      else if (position < entries.lastPosition) lookup = this.#sendStored(subscription);
    } catch (thrown) {
      const error = toRpcError(session.toChatError("subscribe", thrown));
      this.#lose(subscription, { subscription: id, resume: cursors.at(entries.lastPosition), error });
    }
    if (!this.#isOpen(subscription)) return;
    if (lookup) void lookup.then(() => session.whenWritable(subscription.step));
    else if (!subscription.follow && subscription.position >= subscription.since.through)
      this.#finish(subscription);
    else if (subscription.position < entries.lastPosition) session.whenWritable(subscription.step);
    else if (this.#upToDate.add(subscription).size === this.#count) this.#recent.clear();
  }

  /** Like `#sendStored`, it returns a promise if it has to wait for the name service before it can continue. */
  #sendRecent(subscription: Subscription): Promise<unknown> | undefined {
    const { session, filter } = subscription;
    for (let count = 0; count < recentStepEntries && !session.congested; count++) {
      const recent = this.#recent.at(subscription.position + 1);
      if (!recent) break;
      const lookup =
        recent.audience.checked && this.services.groupAccess.beforeDelivery(filter, recent.audience);
      if (lookup) return lookup;
      if (filter.includes(recent.audience) && this.#isAnnounced(recent, subscription))
        session.write(recent.line ?? this.#lineOf(recent));
      subscription.position++;
    }
    return undefined;
  }

  #lineOf(recent: RecentEntry): Json {
    const line = messageLine(this.services.messages.asSent(recent));
    if (typeof line === "string" && this.#count > 1) recent.line = line;
    return line;
  }

  #sendStored(subscription: Subscription): Promise<unknown> | undefined {
    const { messages, history, groupAccess } = this.services;
    const { entries, cursors } = this.services.store;
    const { session, filter, since, id } = subscription;
    const lookup = groupAccess.beforeDelivery(filter);
    if (lookup) return lookup;
    if (history.wouldSkipPruned(filter, subscription.position)) {
      this.#lose(subscription, { subscription: id, resume: cursors.at(entries.prunedThrough) });
      return undefined;
    }
    const { found, through } = entries.scan(
      messages.audiencesIn(filter),
      subscription.position,
      storeStepBytes,
    );
    for (const stored of found) {
      const tooOld = stored.position <= since.through && stored.entry.time < since.time;
      if (!tooOld && this.#isAnnounced(stored, subscription))
        session.write(messageLine(messages.asSent(stored)));
      subscription.position = stored.position;
      // The rest is read again later, so that a client that has stopped reading holds little.
      if (session.congested) return undefined;
    }
    subscription.position = through;
    return undefined;
  }

  #isAnnounced(stored: StoredEntry, { filter, hasHad, optIns }: Subscription): boolean {
    if (hasHad?.(stored)) return false;
    const { entry } = stored;
    const kind = this.services.messages.announcedKindOf(entry);
    if (!kind || (kind.optIn && !optIns?.includes(kind.optIn))) return false;
    return kind.mayRead(entry, filter.reader);
  }

  #isOpen({ session, id }: Subscription): boolean {
    return this.#bySession.get(session)?.has(id) === true;
  }

  #finish(subscription: Subscription): void {
    subscription.session.write(notificationLine("end", { subscription: subscription.id }));
    this.#end(subscription);
  }

  #lose(subscription: Subscription, params: NotificationParams<"lost">): void {
    subscription.session.write(notificationLine("lost", params));
    this.#end(subscription);
  }

  #end(subscription: Subscription): void {
    const { session, id, present } = subscription;
    if (!this.#bySession.get(session)?.delete(id)) return;
    this.#count--;
    this.#upToDate.delete(subscription);
    subscription.detach();
    if (present) this.#countPresent(session.reader.user, -1);
  }

  #countPresent(user: string, change: 1 | -1): void {
    const before = this.#present.get(user) ?? 0;
    if (before + change > 0) this.#present.set(user, before + change);
    else this.#present.delete(user);
    if (before === 0 || before + change === 0)
      this.services.announcePeople([...this.#present.keys()].sort().slice(0, limits.peoplePerNode));
  }
}
