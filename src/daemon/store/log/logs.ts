import assert from "node:assert/strict";
import type { LogInfo } from "../../../protocol/model/entry.js";
import type { Batch, StoredLog } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";
import { Holes } from "./holes.js";
import { Tombstones } from "./tombstones.js";

export interface Gap {
  node: string;
  missed: number;
  time: number;
}

export interface SurveyedLog {
  id: string;
  /** 1 if the log has no row in `entries`. */
  empty: number;
  /** When it was first found to be empty, by the store's clock. */
  emptied: number | null;
}

const maxGaps = 100;

/** The logs that this node has stored entries of. A log's head is the higher of its `head` column and its last entry. */
export class Logs {
  readonly holes: Holes;
  readonly tombstones: Tombstones;
  #known = new Map<string, LogInfo>();
  readonly #delivered = new Map<string, number>();
  readonly #sql;

  constructor(db: Db) {
    this.holes = new Holes(db);
    this.tombstones = new Tombstones(db);
    const head = "max(head, coalesce((SELECT max(seq) FROM entries WHERE log = logs.id), 0))";
    this.#sql = {
      known: db.prepare<[], LogInfo>("SELECT id, origin, dest, born FROM logs"),
      stored: db.prepare<[], Omit<StoredLog, "floor">>(
        `SELECT id, origin, dest, born, delivered, ${head} AS head FROM logs`,
      ),
      // A row stands for `span` entries before it too. Rows at or below `pruned` are originals that outlived their neighbours.
      floor: db
        .prepare<[string], number>(
          `SELECT seq - span - 1 FROM entries
          WHERE log = ? AND pos > coalesce((SELECT value FROM facts WHERE name = 'pruned'), 0) ORDER BY seq LIMIT 1`,
        )
        .pluck(),
      head: db.prepare<[string], number>(`SELECT ${head} FROM logs WHERE id = ?`).pluck(),
      add: db.prepare("INSERT INTO logs (id, origin, dest, born, head) VALUES (?, ?, ?, ?, ?)"),
      survey: db.prepare<[string, number], SurveyedLog>(
        `SELECT id, emptied, NOT EXISTS (SELECT 1 FROM entries WHERE log = logs.id) AS empty
          FROM logs WHERE id > ? ORDER BY id LIMIT ?`,
      ),
      markEmptied: db.prepare("UPDATE logs SET emptied = ? WHERE id = ?"),
      remove: db.prepare("DELETE FROM logs WHERE id = ?"),
      raiseHead: db.prepare("UPDATE logs SET head = max(head, ?), emptied = NULL WHERE id = ?"),
      deliver: db.prepare("UPDATE logs SET delivered = ? WHERE id = ?"),
      gaps: db.prepare<[], Gap>("SELECT origin AS node, missed, time FROM gaps ORDER BY id"),
      addGap: db.prepare("INSERT INTO gaps (origin, missed, time) VALUES (?, ?, ?)"),
      trimGaps: db.prepare(`DELETE FROM gaps WHERE id <= (SELECT max(id) FROM gaps) - ${maxGaps}`),
    };
    this.load();
  }

  load(): void {
    this.#known = new Map(this.#sql.known.all().map((log) => [log.id, log]));
    this.holes.load();
  }

  stored(): StoredLog[] {
    return this.#sql.stored.all().map((log) => {
      const holes = this.holes.of(log.id);
      const floor = this.#floorOf(log.id) ?? log.head;
      return holes[0] ? { ...log, holes, floor: Math.min(floor, holes[0].first - 1) } : { ...log, floor };
    });
  }

  origins(): Set<string> {
    return new Set(Array.from(this.#known.values(), ({ origin }) => origin));
  }

  /** The nodes that are the origin or the destination of some log. */
  nodes(): Set<string> {
    const nodes = this.origins();
    for (const { dest } of this.#known.values()) if (dest !== null) nodes.add(dest);
    return nodes;
  }

  has(id: string): boolean {
    return this.#known.has(id);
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
    return this.#sql.head.get(id) ?? this.tombstones.find(id)?.head ?? 0;
  }

  /** Whether an entry that is not stored may still come, instead of having been pruned or skipped. */
  mayStillArrive(id: string, seq: number): boolean {
    return seq > this.headOf(id) || this.holes.includes(id, seq);
  }

  addIfNew({ id, origin, dest, born }: LogInfo): void {
    if (this.#known.has(id)) return;
    this.#sql.add.run(id, origin, dest, born, this.tombstones.take(id));
    this.#known.set(id, { id, origin, dest, born });
  }

  /** Records the head when entries are removed, so that peers do not send the pruned entries again. */
  raiseHead(id: string, seq: number): void {
    this.#sql.raiseHead.run(seq, id);
  }

  skip({ log, through, missed, postponed }: Batch["skips"][number]): void {
    const first = through - missed + 1;
    this.addIfNew(log);
    this.raiseHead(log.id, through);
    this.holes.close(log.id, first, missed);
    if (postponed) {
      this.holes.open(log.id, first, missed);
      return;
    }
    this.#sql.addGap.run(log.origin, missed, Date.now());
    this.#sql.trimGaps.run();
  }

  /** Returns up to `count` logs whose ids follow `after`. */
  survey(after: string, count: number): SurveyedLog[] {
    return this.#sql.survey.all(after, count);
  }

  markEmptied(id: string, now: number): void {
    this.#sql.markEmptied.run(now, id);
  }

  /** Replaces a log that has no entries with a tombstone. */
  retire(id: string): void {
    this.tombstones.add({ ...this.get(id), head: this.headOf(id) });
    this.#sql.remove.run(id);
    this.holes.closeAll(id);
    this.#known.delete(id);
  }

  noteDelivered(id: string, seq: number): void {
    this.#delivered.set(id, seq);
  }

  saveDelivered(): void {
    for (const [id, seq] of this.#delivered) this.#sql.deliver.run(seq, id);
    this.#delivered.clear();
  }

  /** A damaged row must not stop the daemon. A floor of 0 is safe, because a peer that asks is told of the gap. */
  #floorOf(id: string): number | undefined {
    try {
      return this.#sql.floor.get(id);
    } catch {
      return 0;
    }
  }
}
