import type { Topic } from "../../protocol/api/methods.js";
import { notificationLine } from "./rpc.js";
import type { Session } from "./session.js";

/** Notifications wait this long, because changes come in bursts and each notification makes a client ask again. */
const debounceMs = 50;

interface Watcher {
  /** The topics that the session has not been told of yet. */
  topics: Set<Topic>;
  write(): void;
}

/** Tells the clients that called `watch`, and listeners inside the daemon, when a method's answer has changed. */
export class ChangeNotifier {
  readonly #watchers = new Map<Session, Watcher>();
  readonly #listeners: ((topic: Topic) => void)[] = [];
  /** The topics that have changed lately, by the user whom they concern. Undefined stands for everyone. */
  #changed = new Map<string | undefined, Set<Topic>>();

  watch(session: Session): void {
    if (this.#watchers.has(session)) return;
    const topics = new Set<Topic>();
    const write = () => {
      for (const topic of topics) session.write(notificationLine("changed", { topic }));
      topics.clear();
    };
    this.#watchers.set(session, { topics, write });
    session.keepOpen();
    session.whenClosed(() => this.#watchers.delete(session));
  }

  listen(listener: (topic: Topic) => void): void {
    this.#listeners.push(listener);
  }

  /** If a user is given, only that user's clients are notified. */
  notify(topic: Topic, user?: string): void {
    for (const listener of this.#listeners) listener(topic);
    if (this.#watchers.size === 0) return;
    if (this.#changed.size === 0) setTimeout(() => this.#flush(), debounceMs);
    this.#changed.set(user, (this.#changed.get(user) ?? new Set<Topic>()).add(topic));
  }

  #flush(): void {
    const changed = this.#changed;
    this.#changed = new Map();
    for (const [session, { topics, write }] of this.#watchers) {
      for (const user of [undefined, session.reader.user]) {
        for (const topic of changed.get(user) ?? []) topics.add(topic);
      }
      if (topics.size > 0) session.whenWritable(write);
    }
  }
}
