import type { Tables } from "./tables.js";

export interface ScheduledRow {
  id: string;
  user: string;
  /** When to send it, by the wall clock. */
  due: number;
  /** The size of its message. */
  bytes: number;
}

const pageBytes = 4096;

/** Keeps the messages that wait to be sent from this node. Each is JSON that the store does not look into. */
export class ScheduledMessages {
  readonly #sql;

  constructor(
    private readonly tables: Pick<Tables, "db" | "transactions">,
    private readonly onWritten: () => void,
  ) {
    const { db } = tables;
    this.#sql = {
      all: db.prepare<[], ScheduledRow>(
        "SELECT id, user, due, octet_length(message) AS bytes FROM scheduled ORDER BY rowid",
      ),
      message: db.prepare<[string], string>("SELECT message FROM scheduled WHERE id = ?").pluck(),
      add: db.prepare("INSERT INTO scheduled VALUES (?, ?, ?, ?)"),
      remove: db.prepare("DELETE FROM scheduled WHERE id = ?"),
    };
  }

  /** Returns the rows in the order in which they were added. */
  all(): ScheduledRow[] {
    return this.#sql.all.all();
  }

  messageOf(id: string): string | undefined {
    return this.#sql.message.get(id);
  }

  add({ id, user, due, bytes }: ScheduledRow, message: string): void {
    const { transactions } = this.tables;
    transactions.requireRoom(2 * pageBytes + bytes);
    transactions.run(() => this.#sql.add.run(id, user, due, message));
    this.onWritten();
  }

  remove(id: string): void {
    this.tables.transactions.runToFreeSpace(() => this.#sql.remove.run(id));
    this.onWritten();
  }

  /** Resolves once the changes so far would survive a power cut. */
  sync(): Promise<void> {
    return new Promise((resolve) => this.tables.transactions.sync(resolve));
  }
}
