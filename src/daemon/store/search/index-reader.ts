import { codeOf, messageOf } from "../../../errors.js";
import type { Db } from "../database/schema.js";
import { listShards, openIndex, type Shard, tableOf, wildcard } from "./index-file.js";
import type { SharedFlag } from "./worker-data.js";

export interface IndexFailure {
  message: string;
  code: string | undefined;
}

/** Looks words up in the index. Each method returns undefined if the index cannot be read, and the search then scans. */
export class IndexReader {
  #db: Db | undefined;
  #failure: IndexFailure | undefined;

  constructor(
    private readonly path: string,
    private readonly readable: SharedFlag,
  ) {}

  shards(): Shard[] | undefined {
    return this.#read((db) => db.prepare<[], Shard>(listShards).all());
  }

  /** Returns the positions of the shard's entries that may have all of the words of one of the lists, in order. */
  find(shard: Shard, lists: string[][]): number[] | undefined {
    const match = [...lists, [wildcard]].map((words) => `("${words.join('" "')}")`).join(" OR ");
    const table = tableOf(shard);
    return this.#read((db) => {
      // The shard may have been dropped, or the index replaced, since the shards were listed.
      const current = db.prepare("SELECT 1 FROM shards WHERE after = ? AND through >= ?");
      if (!current.get(shard.after, shard.through)) return undefined;
      const sql = `SELECT rowid + ? FROM ${table} WHERE ${table} MATCH ? ORDER BY rowid`;
      return db.prepare<[number, string], number>(sql).pluck().all(shard.after, match);
    });
  }

  /** Returns what has gone wrong since the last call, if anything has. */
  takeFailure(): IndexFailure | undefined {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }

  close(): void {
    this.#db?.close();
    this.#db = undefined;
    this.#failure = undefined;
  }

  #read<Result>(use: (db: Db) => Result): Result | undefined {
    if (this.#failure || !this.readable.isSet) return undefined;
    try {
      this.#db ??= openIndex(this.path);
      return this.#db.transaction(use)(this.#db);
    } catch (error) {
      this.#failure = { message: messageOf(error), code: codeOf(error) };
      return undefined;
    }
  }
}
