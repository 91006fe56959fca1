import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { View } from "../messaging/visibility.js";
import type { Segment } from "../replication/environment.js";
import { isShown } from "../store/log/rows.js";
import type { Thread } from "../store/projections/audiences.js";
import type { Store } from "../store/store.js";
import { messageLine, notificationLine } from "./rpc.js";
import type { Session } from "./session.js";

export interface Start {
  view: View;
  /** Everything up to here has been sent or passed over. */
  position: number;
  present: boolean;
  /** Entries up to `sinceThrough` are left out if they are older than this. */
  since: number | undefined;
  sinceThrough: number;
}

interface Subscription extends Start {
  id: number;
  session: Session;
  /** It is served from the store, and not as entries are committed. */
  lagging: boolean;
  forget(): void;
}

const stepBytes = 128 * 1024;

/** Brings messages to clients. One that falls behind is only a position in the store, and costs no memory. */
export class Subscribers {
  readonly #all = new Set<Subscription>();
  #lastId = 0;

  constructor(
    private readonly store: Store,
    private readonly onPeople: (people: string[]) => void,
  ) {}

  add(session: Session, start: Start): number {
    if (this.#of(session).length >= limits.subscriptionsPerClient) {
      throw new ChatError(
        "limit",
        `A connection may have ${limits.subscriptionsPerClient} subscriptions. One can name many targets.`,
      );
    }
    const forget = session.whenClosed(() => this.#end(subscription));
    const subscription: Subscription = { ...start, id: ++this.#lastId, session, lagging: true, forget };
    this.#all.add(subscription);
    session.listeners++;
    if (start.present) this.#tellPeople();
    // The answer goes first.
    setImmediate(() => this.#catchUp(subscription));
    return subscription.id;
  }

  remove(session: Session, id: number): void {
    const subscription = this.#of(session).find((each) => each.id === id);
    if (!subscription) throw new ChatError("not_found", `This connection has no subscription ${id}.`);
    this.#end(subscription);
  }

  onCommitted(segments: readonly Segment[], first: number): void {
    if (this.#all.size === 0) return;
    const { messages, tables } = this.store;
    let position = first;
    for (const { log, seq, entries } of segments) {
      for (const [index, entry] of entries.entries()) {
        const thread = tables.tally.threads.find(entry.to, `${entry.user}@${log.origin}`) as Thread;
        let line: string | undefined;
        for (const subscription of this.#all) {
          if (subscription.lagging) continue;
          if (isShown(entry) && subscription.view.takes(thread)) {
            if (subscription.session.congested) {
              this.#fallBehind(subscription);
              continue;
            }
            line ??= messageLine(messages.toMessage({ entry, log, seq: seq + index, position }));
            subscription.session.write(line);
          }
          subscription.position = position;
        }
        position++;
      }
    }
  }

  #fallBehind(subscription: Subscription): void {
    subscription.lagging = true;
    subscription.session.whenDrained(() => setImmediate(() => this.#catchUp(subscription)));
  }

  #catchUp(subscription: Subscription): void {
    const { messages } = this.store;
    const { session, view, since = 0, sinceThrough } = subscription;
    if (!this.#all.has(subscription)) return;
    if (session.congested) {
      this.#fallBehind(subscription);
      return;
    }
    if (messages.isPruned(view, subscription.position)) {
      const resume = messages.cursorAt(messages.beginning);
      session.write(notificationLine("lost", { subscription: subscription.id, resume }));
      this.#end(subscription);
      return;
    }
    const { found, through } = messages.arrivals(view, subscription.position, stepBytes);
    for (const stored of found) {
      if (stored.position > sinceThrough || stored.entry.time >= since) {
        session.write(messageLine(messages.toMessage(stored)));
      }
    }
    subscription.position = through;
    subscription.lagging = through < messages.newest;
    if (subscription.lagging) setImmediate(() => this.#catchUp(subscription));
  }

  #end(subscription: Subscription): void {
    if (!this.#all.delete(subscription)) return;
    subscription.forget();
    subscription.session.listeners--;
    if (subscription.present) this.#tellPeople();
  }

  #of(session: Session): Subscription[] {
    return [...this.#all].filter((subscription) => subscription.session === session);
  }

  #tellPeople(): void {
    const users = [...this.#all].filter(({ present }) => present).map(({ session }) => session.reader.user);
    this.onPeople([...new Set(users)].sort().slice(0, limits.peoplePerNode));
  }
}
