import type { Db } from "../database/schema.js";
import { listShards, type Progress, type Shard, tableOf } from "./index-file.js";
import type { Range } from "./message-reader.js";

/** What the index holds of one entry. */
export interface Document {
  position: number;
  words: string;
  /** For an edit, the id of its message. */
  ref: string | null;
}

export interface Batch extends Range, Pick<Shard, "oldest" | "newest"> {
  documents: Document[];
}

/** A shard takes no more entries once it reaches either size. They are multiplied for a store of many GiB. */
const fullShard = { bytes: 2 * 1024 * 1024, positions: 65_536 };

/** Writes search.db. */
export class Shards {
  constructor(
    private readonly db: Db,
    private readonly scale: number,
  ) {
    // This lets `mergeDirty` write the inner tables of FTS5.
    db.unsafeMode(true);
  }

  get progress(): Progress {
    return this.db.prepare("SELECT * FROM state").get() as Progress;
  }

  get bytes(): number {
    return this.#value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  }

  add({ documents, after, through, oldest, newest }: Batch, cursor: string): void {
    this.#write(() => {
      const shard = this.#shardFor(after);
      const texts = Array<string | null>(through - after + 1).fill(null);
      const addEdit = this.db.prepare("INSERT INTO edits VALUES (?, ?, ?)");
      for (const { position, words, ref } of documents) {
        texts[position - after] = words;
        if (ref !== null) addEdit.run(shard.after, ref, position);
      }
      this.db
        .prepare(
          `INSERT INTO ${tableOf(shard)} (rowid, text) SELECT key + ?, value FROM json_each(?) WHERE value NOT NULL`,
        )
        .run(after - shard.after, JSON.stringify(texts));
      this.db
        .prepare(
          "UPDATE shards SET through = ?, oldest = min(oldest, ?), newest = max(newest, ?) WHERE after = ?",
        )
        .run(through, oldest, newest, shard.after);
      this.db.prepare("UPDATE state SET indexed = ?, cursor = ?").run(through, cursor);
    });
  }

  /** Drops the oldest shard if all of its entries are pruned, and returns whether it did. */
  dropPruned(pruned: number): boolean {
    const shard = this.db.prepare<[], Shard>(listShards).get();
    if (!shard || shard.through > pruned) return false;
    this.#write(() =>
      this.db.exec(`DROP TABLE ${tableOf(shard)};
        DELETE FROM shards WHERE after = ${shard.after}; DELETE FROM edits WHERE shard = ${shard.after}`),
    );
    return true;
  }

  /** Removes the pruned entries from the one shard that `dropPruned` leaves with any. */
  removePruned(pruned: number): void {
    if (pruned <= this.progress.pruned) return;
    const shard = this.db.prepare<[], Shard>(listShards).get();
    this.#write(() => {
      if (shard) this.#remove(shard.after, "<=", pruned);
      this.db.prepare("UPDATE state SET pruned = ?").run(pruned);
    });
  }

  /** Returns the positions of the indexed edits of these messages. The store forgets whose an old revision was. */
  editsOf(ids: string[]): number[] {
    const sql = `SELECT position FROM edits
      WHERE shard IN (SELECT DISTINCT shard FROM edits) AND ref IN (SELECT value FROM json_each(?))`;
    return this.db.prepare<[string], number>(sql).pluck().all(JSON.stringify(ids));
  }

  removeErased(positions: number[], scrubbed: number, cursor: string): void {
    const find = this.db
      .prepare<[number], number | null>("SELECT max(after) FROM shards WHERE after < ?")
      .pluck();
    this.#write(() => {
      for (const position of positions) {
        const after = find.get(position) ?? null;
        if (after !== null) this.#remove(after, "=", position);
      }
      this.db.prepare("UPDATE state SET scrubbed = ?, cursor = ?").run(scrubbed, cursor);
    });
  }

  /** The words of a removed row stay in a shard until it is merged. This merges one, and returns whether it did. */
  mergeDirty(): boolean {
    const shard = this.db.prepare<[], Shard>("SELECT * FROM shards WHERE dirty").get();
    if (!shard) return false;
    const table = tableOf(shard);
    this.#write(() => {
      this.db.exec(`INSERT INTO ${table} (${table}) VALUES ('optimize')`);
      // Even with secure_delete, a page that SQLite has repacked can keep old bytes, so every page is written anew.
      for (const inner of [`${table}_data`, `${table}_idx`]) {
        this.db.exec(`CREATE TEMP TABLE kept AS SELECT * FROM ${inner}; DELETE FROM ${inner};
          INSERT INTO ${inner} SELECT * FROM kept; DROP TABLE kept`);
      }
      this.db.exec(`UPDATE shards SET dirty = 0 WHERE after = ${shard.after}`);
    });
    return true;
  }

  /** An empty WAL takes no room, and holds no old words. */
  emptyWal(): void {
    if (this.db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0)
      throw Object.assign(new Error("Another program is reading search.db."), { code: "SQLITE_BUSY" });
  }

  close(): void {
    this.db.close();
  }

  #write(change: () => void): void {
    this.db.transaction(change).immediate();
    this.emptyWal();
  }

  #remove(after: number, comparison: "=" | "<=", position: number): void {
    const sql = `DELETE FROM ${tableOf({ after })} WHERE rowid ${comparison} ${position - after}`;
    if (this.db.prepare(sql).run().changes > 0)
      this.db.exec(`UPDATE shards SET dirty = 1 WHERE after = ${after}`);
  }

  /** Returns the shard that takes the entries after this position. */
  #shardFor(after: number): Pick<Shard, "after"> {
    const last = this.db.prepare<[], Shard>(`${listShards} DESC`).get();
    if (last && after - last.after < fullShard.positions * this.scale) {
      const bytes = this.#value(`SELECT total(length(block)) FROM ${tableOf(last)}_data`);
      if (bytes < fullShard.bytes * this.scale) return last;
    }
    const table = tableOf({ after });
    // A shard is written in a few batches, so merging them as it grows would gain little.
    this.db.exec(`
      CREATE VIRTUAL TABLE ${table} USING fts5(text, content = '', contentless_delete = 1, detail = none, tokenize = ascii);
      INSERT INTO ${table} (${table}, rank) VALUES ('automerge', 0);
      INSERT INTO shards VALUES (${after}, ${after}, ${Number.MAX_SAFE_INTEGER}, 0, 0)`);
    return { after };
  }

  #value(sql: string): number {
    return this.db.prepare(sql).pluck().get() as number;
  }
}
