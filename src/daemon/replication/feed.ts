import type { Log } from "./log.js";

/** One origin's logs for one destination, oldest first. A node receives a feed from one peer at a time. */
export interface Feed {
  readonly origin: string;
  readonly dest: string | null;
  readonly logs: readonly Log[];
}

type LogOrder = Pick<Log, "born" | "id">;

/** Sorts logs from the oldest to the newest. */
export function compareLogs(one: LogOrder, other: LogOrder): number {
  return one.born - other.born || Number(one.id > other.id) - Number(one.id < other.id);
}

/** Counts the logs of the feed that are older than this one. */
export function countOlder({ logs }: Feed, log: LogOrder): number {
  let [low, high] = [0, logs.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareLogs(logs[middle] as Log, log) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Finds the oldest log of a feed that needs work. It resumes where it last stopped, so working through a feed
 * looks at each log about once. Call `include` whenever a log may need work again.
 */
export class FeedCursor {
  /** No log that is older than this one needs work. Null means that none does. */
  #from: LogOrder | null = null;

  constructor(private readonly feed: Feed) {}

  include(log: LogOrder): void {
    if (!this.#from || compareLogs(log, this.#from) < 0) this.#from = log;
  }

  find(needsWork: (log: Log) => boolean): Log | undefined {
    if (!this.#from) return undefined;
    const { logs } = this.feed;
    let index = countOlder(this.feed, this.#from);
    while (index < logs.length && !needsWork(logs[index] as Log)) index++;
    this.#from = logs[index] ?? null;
    return logs[index];
  }
}
