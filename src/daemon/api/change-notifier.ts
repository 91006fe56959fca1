import type { Topic } from "../../protocol/api/methods.js";
import { notificationLine } from "./rpc.js";
import type { Session } from "./session.js";

/** Notifications wait this long, because changes come in bursts and each notification makes a client ask again. */
const debounceMs = 50;

/** Tells the clients that called `watch`, and listeners inside the daemon, when a method's answer has changed. */
export class ChangeNotifier {
  /** The topics that each watching session has not been told of yet. */
  readonly #sessions = new Map<Session, Set<Topic>>();
  readonly #listeners: ((topic: Topic) => void)[] = [];
  #timer: NodeJS.Timeout | undefined;

  watch(session: Session): void {
    if (this.#sessions.has(session)) return;
    this.#sessions.set(session, new Set());
    session.keepOpen();
    session.whenClosed(() => this.#sessions.delete(session));
  }

  listen(listener: (topic: Topic) => void): void {
    this.#listeners.push(listener);
  }

  /** If a user is given, only that user's clients are notified. */
  notify(topic: Topic, user?: string): void {
    for (const listener of this.#listeners) listener(topic);
    for (const [session, topics] of this.#sessions) {
      if (user !== undefined && session.reader.user !== user) continue;
      topics.add(topic);
      this.#timer ??= setTimeout(this.#flush, debounceMs);
    }
  }

  readonly #flush = (): void => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [session, topics] of this.#sessions) {
      if (session.congested) session.whenDrained(this.#flush);
      else {
        for (const topic of topics) session.write(notificationLine("changed", { topic }));
        topics.clear();
      }
    }
  };
}
