import assert from "node:assert/strict";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Result } from "../../protocol/api/methods.js";
import type { History, SubscriptionStart } from "../messaging/history.js";
import type { Messages } from "../messaging/messages.js";
import type { Segment } from "../replication/environment.js";
import type { Store } from "../store/store.js";
import { messageLine, notificationLine } from "./rpc.js";
import type { Session } from "./session.js";

interface Subscription extends SubscriptionStart {
  id: number;
  session: Session;
  /** Every entry up to here has been sent or passed over. */
  position: number;
  /** Whether the user is listed by `who`. */
  present: boolean;
  /** While this is true, the subscription is served from the store instead of from each commit. */
  catchingUp: boolean;
  /** Undoes what the subscription registered with its session. */
  detach(): void;
}

interface SubscriptionServices {
  messages: Pick<Messages, "announcedKindOf" | "asSent" | "audiencesIn">;
  history: Pick<History, "wouldSkipPruned">;
  store: Pick<Store, "entries" | "audiences" | "cursors">;
  announcePeople(people: string[]): void;
}

const catchUpStepBytes = 128 * 1024;

/** Delivers messages to subscribers. One that falls behind is only a position in the store, and costs no memory. */
export class Subscriptions {
  readonly #all = new Set<Subscription>();
  #lastId = 0;

  constructor(private readonly services: SubscriptionServices) {}

  add(session: Session, start: SubscriptionStart, present: boolean): Result<"subscribe"> {
    if (this.#of(session).length >= limits.subscriptionsPerClient) {
      throw new ChatError(
        "limit",
        `A connection may have at most ${limits.subscriptionsPerClient} subscriptions. Give one subscription several targets instead.`,
      );
    }
    const stopListening = session.whenClosed(() => this.#end(subscription));
    const allowClose = session.keepOpen();
    const detach = () => {
      stopListening();
      allowClose();
    };
    const subscription: Subscription = {
      ...start,
      id: ++this.#lastId,
      session,
      present,
      catchingUp: true,
      detach,
    };
    this.#all.add(subscription);
    if (present) this.#announcePeople();
    // The answer to `subscribe` must be written before the first message.
    setImmediate(() => this.#catchUp(subscription));
    return { subscription: subscription.id, cursor: this.services.store.cursors.at(start.position) };
  }

  remove(session: Session, id: number): void {
    const subscription = this.#of(session).find((each) => each.id === id);
    if (!subscription) throw new ChatError("not_found", `This connection has no subscription ${id}.`);
    this.#end(subscription);
  }

  onCommitted(segments: readonly Segment[], firstPosition: number): void {
    if (this.#all.size === 0) return;
    const { messages, store } = this.services;
    let position = firstPosition;
    for (const { log, seq, entries } of segments) {
      for (const [index, entry] of entries.entries()) {
        const audience = store.audiences.find(entry.to, `${entry.user}@${log.origin}`);
        assert(audience, "A committed entry must have an audience.");
        const kind = messages.announcedKindOf(entry);
        let line: string | undefined;
        for (const subscription of this.#all) {
          if (subscription.catchingUp) continue;
          const { filter, session } = subscription;
          if (filter.includes(audience) && kind?.mayRead(entry, filter.reader)) {
            if (session.congested) {
              this.#fallBehind(subscription);
              continue;
            }
            line ??= messageLine(messages.asSent({ entry, log, seq: seq + index, position }));
            session.write(line);
          }
          subscription.position = position;
        }
        position++;
      }
    }
  }

  #fallBehind(subscription: Subscription): void {
    subscription.catchingUp = true;
    subscription.session.whenDrained(() => setImmediate(() => this.#catchUp(subscription)));
  }

  #catchUp(subscription: Subscription): void {
    const { messages, history } = this.services;
    const { entries, cursors } = this.services.store;
    const { session, filter, since } = subscription;
    if (!this.#all.has(subscription)) return;
    if (session.congested) {
      this.#fallBehind(subscription);
      return;
    }
    if (history.wouldSkipPruned(filter, subscription.position)) {
      const resume = cursors.at(entries.prunedThrough);
      session.write(notificationLine("lost", { subscription: subscription.id, resume }));
      this.#end(subscription);
      return;
    }
    const { found, through } = entries.scan(
      messages.audiencesIn(filter),
      subscription.position,
      catchUpStepBytes,
    );
    for (const stored of found) {
      const { entry, position } = stored;
      const tooOld = position <= since.through && entry.time < since.time;
      if (!tooOld && messages.announcedKindOf(entry)?.mayRead(entry, filter.reader)) {
        session.write(messageLine(messages.asSent(stored)));
      }
    }
    subscription.position = through;
    subscription.catchingUp = through < entries.lastPosition;
    if (subscription.catchingUp) setImmediate(() => this.#catchUp(subscription));
  }

  #end(subscription: Subscription): void {
    if (!this.#all.delete(subscription)) return;
    subscription.detach();
    if (subscription.present) this.#announcePeople();
  }

  #of(session: Session): Subscription[] {
    return [...this.#all].filter((subscription) => subscription.session === session);
  }

  #announcePeople(): void {
    const users = [...this.#all].filter(({ present }) => present).map(({ session }) => session.reader.user);
    this.services.announcePeople([...new Set(users)].sort().slice(0, limits.peoplePerNode));
  }
}
