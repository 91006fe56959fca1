import { sharedRowSchema } from "../../protocol/wire/shared-state.js";
import { bytesOf, fromRow, toRow } from "../shared-state/record.js";
import type { SharedStore, SharedWrite } from "../shared-state/shared-store.js";
import type { Tables } from "./tables.js";

/** Records are scattered over the table, so each one may dirty a page of its own. */
const pageBytes = 4096;
/** The ids of the two rows of `shared_clock`. */
const [runningClock, wallClock] = [1, 2];

/** The store as the shared map sees it. Retention never touches these tables. */
export class SqliteSharedStore implements SharedStore {
  readonly #sql;

  constructor(
    private readonly tables: Pick<Tables, "db" | "transactions">,
    private readonly onWritten: () => void,
  ) {
    const { db } = tables;
    this.#sql = {
      all: db
        .prepare<[], unknown[]>(
          "SELECT space, key, owner, value, expires, final, version, deadline FROM shared",
        )
        .raw(),
      put: db.prepare("REPLACE INTO shared VALUES (?, ?, ?, ?, ?, ?, ?, ?)"),
      drop: db.prepare("DELETE FROM shared WHERE space = ? AND key = ?"),
      clock: db.prepare<[number], unknown>("SELECT ms FROM shared_clock WHERE id = ?").pluck(),
      setClocks: db.prepare(`REPLACE INTO shared_clock VALUES (${runningClock}, ?), (${wallClock}, ?)`),
    };
  }

  /** A row that damage has made senseless is left out, and comes back from the peers. */
  load(): ReturnType<SharedStore["load"]> {
    const records = this.#sql.all.all().flatMap((columns) => {
      const { data: row } = sharedRowSchema.safeParse(columns.with(5, columns[5] !== 0));
      return row ? { record: fromRow(row), deadline: row[7] } : [];
    });
    const read = (id: number) => {
      const ms = this.#sql.clock.get(id);
      return Number.isSafeInteger(ms) ? Number(ms) : null;
    };
    return { clockMs: read(runningClock) ?? 0, wallMs: read(wallClock), records };
  }

  write({ clockMs, wallMs, dropped, records, essential }: SharedWrite): void {
    const { transactions } = this.tables;
    const write = () => {
      this.#sql.setClocks.run(clockMs, wallMs);
      for (const { space, key } of dropped) this.#sql.drop.run(space, key);
      for (const { record, deadline } of records)
        this.#sql.put.run(
          toRow(record, deadline).map((field) => (typeof field === "boolean" ? Number(field) : field)),
        );
    };
    if (essential) transactions.runToFreeSpace(write);
    else {
      transactions.requireRoom(records.reduce((sum, { record }) => sum + pageBytes + bytesOf(record), 0));
      transactions.run(write);
    }
    this.onWritten();
  }

  sync(done: () => void): void {
    this.tables.transactions.sync(done);
  }
}
