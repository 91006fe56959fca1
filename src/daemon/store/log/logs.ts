import assert from "node:assert/strict";
import type { LogInfo } from "../../../protocol/model/entry.js";
import type { StoredLog } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";

export interface Gap {
  node: string;
  missed: number;
  time: number;
}

const maxGaps = 100;

/** The logs that this node has stored entries of. A log's head is the higher of its `head` column and its last entry. */
export class Logs {
  #known = new Map<string, LogInfo>();
  readonly #delivered = new Map<string, number>();
  readonly #sql;

  constructor(db: Db) {
    const head = "max(head, coalesce((SELECT max(seq) FROM entries WHERE log = logs.id), 0))";
    // A row stands for `span` entries before it too. Rows at or below `pruned` are originals that outlived their neighbours.
    const floor = `SELECT seq - span - 1 FROM entries
      WHERE log = logs.id AND pos > coalesce((SELECT value FROM facts WHERE name = 'pruned'), 0) ORDER BY seq LIMIT 1`;
    this.#sql = {
      known: db.prepare<[], LogInfo>("SELECT id, origin, dest, born FROM logs"),
      stored: db.prepare<[], StoredLog>(
        `SELECT id, origin, dest, born, delivered, ${head} AS head,
          coalesce((${floor}), ${head}) AS floor FROM logs`,
      ),
      head: db.prepare<[string], number>(`SELECT ${head} FROM logs WHERE id = ?`).pluck(),
      add: db.prepare("INSERT INTO logs (id, origin, dest, born) VALUES (?, ?, ?, ?)"),
      raiseHead: db.prepare("UPDATE logs SET head = max(head, ?) WHERE id = ?"),
      deliver: db.prepare("UPDATE logs SET delivered = ? WHERE id = ?"),
      gaps: db.prepare<[], Gap>("SELECT origin AS node, missed, time FROM gaps ORDER BY id"),
      addGap: db.prepare("INSERT INTO gaps (origin, missed, time) VALUES (?, ?, ?)"),
      trimGaps: db.prepare(`DELETE FROM gaps WHERE id <= (SELECT max(id) FROM gaps) - ${maxGaps}`),
    };
    this.load();
  }

  load(): void {
    this.#known = new Map(this.#sql.known.all().map((log) => [log.id, log]));
  }

  stored(): StoredLog[] {
    return this.#sql.stored.all();
  }

  gaps(): Gap[] {
    return this.#sql.gaps.all();
  }

  get(id: string): LogInfo {
    const log = this.#known.get(id);
    if (!log) assert.fail(`The store has an entry in log ${id}, but no such log.`);
    return log;
  }

  headOf(id: string): number {
    return this.#sql.head.get(id) ?? 0;
  }

  /** Whether an entry that is not stored may still come, instead of having been pruned or skipped. */
  mayStillArrive(id: string, seq: number): boolean {
    return seq > this.headOf(id);
  }

  addIfNew({ id, origin, dest, born }: LogInfo): void {
    if (this.#known.has(id)) return;
    this.#sql.add.run(id, origin, dest, born);
    this.#known.set(id, { id, origin, dest, born });
  }

  /** Records the head when entries are removed, so that peers do not send the pruned entries again. */
  raiseHead(id: string, seq: number): void {
    this.#sql.raiseHead.run(seq, id);
  }

  skip(log: LogInfo, through: number, missed: number): void {
    this.addIfNew(log);
    this.raiseHead(log.id, through);
    this.#sql.addGap.run(log.origin, missed, Date.now());
    this.#sql.trimGaps.run();
  }

  noteDelivered(id: string, seq: number): void {
    this.#delivered.set(id, seq);
  }

  saveDelivered(): void {
    for (const [id, seq] of this.#delivered) this.#sql.deliver.run(seq, id);
    this.#delivered.clear();
  }
}
