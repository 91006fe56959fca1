import type { Topic } from "../../protocol/api/methods.js";
import { notificationLine } from "./rpc.js";
import type { Session } from "./session.js";

/** Changes come in bursts, and each notification makes a client ask again. */
const gatherMs = 50;

/** Tells the clients that asked, and the daemon's own process, that an answer has changed. */
export class Watchers {
  /** What each has yet to be told. */
  readonly #sessions = new Map<Session, Set<Topic>>();
  readonly #listeners: ((topic: Topic) => void)[] = [];
  #timer: NodeJS.Timeout | undefined;

  add(session: Session): void {
    if (this.#sessions.has(session)) return;
    this.#sessions.set(session, new Set());
    session.listeners++;
    session.whenClosed(() => this.#sessions.delete(session));
  }

  listen(listener: (topic: Topic) => void): void {
    this.#listeners.push(listener);
  }

  /** With a user, only that user's clients are told. */
  changed(topic: Topic, user?: string): void {
    for (const listener of this.#listeners) listener(topic);
    for (const [session, topics] of this.#sessions) {
      if (user !== undefined && session.reader.user !== user) continue;
      topics.add(topic);
      this.#timer ??= setTimeout(this.#tell, gatherMs);
    }
  }

  readonly #tell = (): void => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [session, topics] of this.#sessions) {
      if (session.congested) session.whenDrained(this.#tell);
      else {
        for (const topic of topics) session.write(notificationLine("changed", { topic }));
        topics.clear();
      }
    }
  };
}
