import { closeSync, openSync } from "node:fs";
import Database from "better-sqlite3";
import { ChatError } from "../../../errors.js";

export type Db = Database.Database;

/**
 * The step at index N migrates format N to format N + 1. A released step never changes.
 * docs/protocol.md explains the tables.
 */
export const migrations = [
  `
  CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE starts (first INTEGER PRIMARY KEY, id TEXT NOT NULL);
  CREATE TABLE logs (
    id TEXT PRIMARY KEY, origin TEXT NOT NULL, dest TEXT, born INTEGER NOT NULL,
    head INTEGER NOT NULL DEFAULT 0, delivered INTEGER NOT NULL DEFAULT 0
  ) WITHOUT ROWID;
  CREATE TABLE threads (
    id INTEGER PRIMARY KEY, target TEXT NOT NULL, sender TEXT NOT NULL, creator TEXT NOT NULL,
    entries INTEGER NOT NULL DEFAULT 0, messages INTEGER NOT NULL DEFAULT 0, last_time INTEGER,
    newest INTEGER NOT NULL DEFAULT 0, pruned INTEGER NOT NULL DEFAULT 0, pruned_at INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE entries (
    pos INTEGER PRIMARY KEY, log TEXT NOT NULL, seq INTEGER NOT NULL, stamp INTEGER NOT NULL,
    time INTEGER NOT NULL, arrived INTEGER NOT NULL, kind INTEGER NOT NULL, thread INTEGER NOT NULL,
    erased INTEGER NOT NULL, user TEXT NOT NULL, level TEXT NOT NULL,
    ref TEXT, extra TEXT, text TEXT NOT NULL
  );
  CREATE UNIQUE INDEX entries_by_id ON entries (log, seq);
  CREATE INDEX entries_in_order ON entries (thread, stamp, log) WHERE kind = 0;
  CREATE INDEX entries_by_ref ON entries (ref, kind, stamp, log) WHERE ref IS NOT NULL;
  CREATE TABLE revisions (original INTEGER PRIMARY KEY, edit INTEGER NOT NULL);
  CREATE TABLE early (id TEXT PRIMARY KEY, deleted INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE attachments (pos INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, size INTEGER NOT NULL, owner TEXT);
  CREATE INDEX attachments_by_hash ON attachments (sha256);
  CREATE INDEX attachments_by_owner ON attachments (owner, sha256, size) WHERE owner IS NOT NULL;
  CREATE TABLE usage (account TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE once_keys (
    key TEXT PRIMARY KEY, account TEXT NOT NULL, id TEXT NOT NULL, expires INTEGER NOT NULL, lasting INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX once_keys_by_expiry ON once_keys (expires);
  CREATE TABLE once_counts (account TEXT PRIMARY KEY, keys INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TRIGGER once_key_added AFTER INSERT ON once_keys BEGIN
    INSERT INTO once_counts VALUES (new.account, 1) ON CONFLICT DO UPDATE SET keys = keys + 1;
  END;
  CREATE TRIGGER once_key_dropped AFTER DELETE ON once_keys BEGIN
    UPDATE once_counts SET keys = keys - 1 WHERE account = old.account;
  END;
  CREATE TABLE marks (
    user TEXT NOT NULL, target TEXT NOT NULL, read INTEGER, joined INTEGER, muted INTEGER, PRIMARY KEY (user, target)
  ) WITHOUT ROWID;
  CREATE TABLE nodes (name TEXT PRIMARY KEY, addresses TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE gaps (id INTEGER PRIMARY KEY, origin TEXT NOT NULL, missed INTEGER NOT NULL, time INTEGER NOT NULL);
  `,
  `
  ALTER TABLE entries ADD COLUMN span INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE usage ADD COLUMN remains INTEGER NOT NULL DEFAULT 0;
  UPDATE usage SET bytes = bytes - 160 * moved.entries - moved.text, remains = 80 * moved.entries + moved.text FROM (
    SELECT count(*) AS entries, sum(octet_length(text)) AS text,
      iif(json_valid(extra), iif(json_type(extra, '$.via') = 'text', ':imports', user), user) AS account
    FROM entries WHERE (erased OR kind = 2) AND pos <= (SELECT value FROM facts WHERE name = 'position') GROUP BY 3
  ) AS moved WHERE moved.account = usage.account;
  INSERT INTO facts SELECT 'extraCountedAfter', coalesce(max(pos), 0) FROM entries;
  INSERT INTO facts SELECT 'pruned', coalesce(min(pos) - 1, (SELECT value FROM facts WHERE name = 'position'), 0) FROM entries;
  ALTER TABLE nodes ADD COLUMN seen INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE logs ADD COLUMN emptied INTEGER;
  CREATE TABLE tombstones (
    id TEXT PRIMARY KEY, origin TEXT NOT NULL, dest TEXT, born INTEGER NOT NULL,
    head INTEGER NOT NULL, retired INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX tombstones_by_age ON tombstones (retired);
  CREATE TABLE holes (
    log TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (log, first)
  ) WITHOUT ROWID;
  `,
  `
  CREATE TABLE shared (
    space TEXT NOT NULL, key TEXT NOT NULL, owner TEXT NOT NULL, value TEXT, expires INTEGER, final INTEGER NOT NULL,
    version INTEGER NOT NULL, deadline INTEGER, PRIMARY KEY (space, key)
  ) WITHOUT ROWID;
  CREATE TABLE shared_clock (id INTEGER PRIMARY KEY, ms INTEGER NOT NULL);
  ALTER TABLE threads ADD COLUMN checked INTEGER;
  `,
  `
  ALTER TABLE marks ADD COLUMN shared INTEGER;
  CREATE TABLE unfinished_deletes (id TEXT PRIMARY KEY) WITHOUT ROWID;
  INSERT INTO unfinished_deletes SELECT DISTINCT ref FROM entries AS reaction WHERE ref IS NOT NULL AND kind = 3
    AND NOT erased AND EXISTS (SELECT 1 FROM entries WHERE ref = reaction.ref AND kind = 2);
  `,
  `
  CREATE TABLE scheduled (id TEXT PRIMARY KEY, user TEXT NOT NULL, due INTEGER NOT NULL, message TEXT NOT NULL);
  `,
  `
  ALTER TABLE once_keys RENAME TO sorted_once_keys;
  CREATE TABLE once_keys (
    row INTEGER PRIMARY KEY, key TEXT NOT NULL, account TEXT NOT NULL, id TEXT NOT NULL, expires INTEGER NOT NULL,
    lasting INTEGER NOT NULL, messages INTEGER NOT NULL DEFAULT 1, number INTEGER NOT NULL DEFAULT 0
  );
  INSERT INTO once_keys (key, account, id, expires, lasting) SELECT * FROM sorted_once_keys ORDER BY expires;
  DROP TABLE sorted_once_keys;
  DROP TABLE once_counts;
  CREATE INDEX once_keys_by_expiry ON once_keys (expires);
  `,
];

/** SQLite gives the journal files the mode of the database, so this keeps them all private. */
export function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch {
    // Either the file exists already, or SQLite is about to report the same problem.
  }
}

/** The store is not one that this release should change. */
export class RefusedStoreError extends ChatError {}

/** Returns the database's format, and throws if this release cannot read it. */
export function checkFormat(db: Db): number {
  const format = db.pragma("user_version", { simple: true }) as number;
  if (format <= migrations.length) return format;
  throw new RefusedStoreError(
    "storage",
    `${db.name} was written by a later release in format ${format}, and this release reads only up to format ${migrations.length}. Upgrade rdma-chat. The store has not been changed.`,
  );
}

export function openDatabase(path: string): Db {
  createPrivately(path);
  const db = new Database(path, { timeout: 2000 });
  try {
    const format = checkFormat(db);
    db.pragma("journal_mode = WAL");
    // `Wal` syncs the WAL itself, off the main thread, and the worker makes the checkpoints.
    db.pragma("synchronous = NORMAL");
    db.pragma("wal_autocheckpoint = 0");
    db.pragma(`journal_size_limit = ${24 * 1024 * 1024}`);
    db.pragma("secure_delete = ON");
    db.pragma("cache_size = -4096");
    db.pragma("temp_store = MEMORY");
    for (const [index, step] of migrations.entries()) {
      if (index >= format) db.transaction(() => db.exec(`${step}; PRAGMA user_version = ${index + 1}`))();
    }
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}
