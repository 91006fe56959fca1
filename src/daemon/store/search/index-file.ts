// The layout of search.db. It is a database of its own, so that writing it never holds up a commit.
import { rm } from "node:fs/promises";
import Database from "better-sqlite3";
import { codeOf, messageOf } from "../../../errors.js";
import { createPrivately, type Db } from "../database/schema.js";

const format = 3;

const schema = `
  CREATE TABLE state (cursor TEXT NOT NULL, indexed INTEGER NOT NULL, scrubbed INTEGER NOT NULL, pruned INTEGER NOT NULL);
  CREATE TABLE shards (
    after INTEGER PRIMARY KEY, through INTEGER NOT NULL, oldest INTEGER NOT NULL, newest INTEGER NOT NULL,
    dirty INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE edits (shard INTEGER, ref TEXT, position INTEGER, PRIMARY KEY (shard, ref, position)) WITHOUT ROWID;
  PRAGMA user_version = ${format}`;

export interface Progress {
  /** The store's newest entry when the index last read from it. If the store loses that entry, the index is void. */
  cursor: string;
  /** The entries up to this position are indexed. */
  indexed: number;
  /** What the entries up to this position erased has been removed from the index. */
  scrubbed: number;
  /** The entries up to this position have been removed from the index. */
  pruned: number;
}

/**
 * An FTS5 table with the words of the entries in (after, through]. Its row ids count from `after`. Removing words
 * means rewriting a whole table, so each one is kept small.
 */
export interface Shard {
  after: number;
  through: number;
  /** The lowest and highest stamps of the messages that its entries are or edit. */
  oldest: number;
  newest: number;
}

/** Every search finds an entry that is indexed with this word. No text has the word once it is folded. */
export const wildcard = "§";

export const tableOf = ({ after }: Pick<Shard, "after">): string => `words_${after}`;

export const listShards = "SELECT after, through, oldest, newest FROM shards ORDER BY after";

/** Marks the codes of errors from search.db, which must not be confused with those from the store. */
export const indexErrorPrefix = "INDEX_";

export function markingErrors<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw Object.assign(new Error(messageOf(error)), { code: `${indexErrorPrefix}${codeOf(error)}` });
  }
}

export function openIndex(path: string): Db {
  const db = new Database(path, { fileMustExist: true, timeout: 2000 });
  try {
    return db.exec(
      "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -2048; PRAGMA temp_store = MEMORY",
    );
  } catch (error) {
    db.close();
    throw error;
  }
}

export function createIndex(path: string, progress: Progress): void {
  createPrivately(path);
  const db = new Database(path);
  try {
    // With a WAL, searches do not wait for the writer. With auto_vacuum, the file shrinks as shards are dropped.
    db.exec("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL");
    db.transaction(() => {
      db.exec(schema);
      db.prepare("INSERT INTO state VALUES (@cursor, @indexed, @scrubbed, @pruned)").run(progress);
    })();
  } finally {
    db.close();
  }
}

/** Returns null if another release has written to the index. Release 0.1.0 adds its table `words` to any file. */
export function readProgress(path: string): Progress | null {
  const db = openIndex(path);
  try {
    if (db.pragma("user_version", { simple: true }) !== format) return null;
    if (db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'words'").get()) return null;
    return db.prepare<[], Progress>("SELECT * FROM state").get() ?? null;
  } finally {
    db.close();
  }
}

/** The database goes last, so that an interruption cannot leave words in files that nobody looks for. */
export async function removeIndex(path: string): Promise<void> {
  for (const suffix of ["-wal", "-shm", "-journal", ""]) await rm(`${path}${suffix}`, { force: true });
}
