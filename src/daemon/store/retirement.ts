import type { KnownNodes } from "./known-nodes.js";
import type { Tables } from "./tables.js";

/** What retirement needs from replication, which holds the same logs and nodes in memory. */
export interface Retirer {
  mayRetire(log: string): boolean;
  onLogsRetired(logs: readonly string[]): void;
  onNodeRetired(node: string): void;
  dropUnused(isStored: (log: string) => boolean): void;
  directory: { unseenMs(node: string): number | null; renew(): void };
}

export interface RetirementEvents {
  written(bytes: number): void;
  failed(error: unknown): void;
}

/** This bounds one step, so that it blocks the main thread for only a few milliseconds. */
const stepLogs = 250;
const pageBytes = 4096;
const minSweepMs = 250;
const maxSweepMs = 3_600_000;

/**
 * Retires the logs and node names that have nothing left. An empty log is first kept for `retain`, because it is
 * what tells a node that was away that it has missed messages.
 */
export class Retirement {
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly tables: Pick<Tables, "clock" | "transactions" | "logs">,
    private readonly nodes: KnownNodes,
    private readonly settings: { retainMs: number },
    private readonly events: RetirementEvents,
  ) {}

  start(replica: Retirer): void {
    this.nodes.follow({
      unseenMs: (node) => replica.directory.unseenMs(node),
      forgotten: (node) => replica.onNodeRetired(node),
    });
    this.#runIn(minSweepMs, replica, "");
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #runIn(delayMs: number, replica: Retirer, after: string): void {
    this.#timer = setTimeout(() => this.#run(replica, after), delayMs).unref();
  }

  #run(replica: Retirer, after: string): void {
    let next: string | null = null;
    try {
      if (after === "") replica.directory.renew();
      next = this.#retireLogs(replica, after);
      if (next === null) {
        const { logs } = this.tables;
        replica.dropUnused((id) => logs.has(id));
        this.nodes.retire(logs.nodes());
      }
    } catch (error) {
      this.events.failed(error);
    }
    const sweepMs = Math.min(Math.max(this.settings.retainMs / 4, minSweepMs), maxSweepMs);
    this.#runIn(next === null ? sweepMs : 0, replica, next ?? "");
  }

  /** Looks at the logs whose ids follow `after`. Returns the id to continue after, or null at the end. */
  #retireLogs(replica: Retirer, after: string): string | null {
    const { clock, transactions, logs } = this.tables;
    const now = clock.now();
    const page = logs.survey(after, stepLogs);
    const empty = page.filter(({ empty }) => empty);
    const unmarked = empty.filter(({ emptied }) => emptied === null).map(({ id }) => id);
    const due = empty
      .filter(
        ({ id, emptied }) =>
          emptied !== null && emptied + this.settings.retainMs <= now && replica.mayRetire(id),
      )
      .map(({ id }) => id);
    if (unmarked.length + due.length > 0) {
      transactions.run(() => {
        for (const id of unmarked) logs.markEmptied(id, now);
        for (const id of due) logs.retire(id);
      });
      replica.onLogsRetired(due);
      // Ids are random, but a step takes neighbouring ones, so it changes only a few pages of each table.
      this.events.written(16 * pageBytes);
    }
    return page.length < stepLogs ? null : (page.at(-1)?.id ?? null);
  }
}
