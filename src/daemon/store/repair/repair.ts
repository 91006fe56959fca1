import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { ChatError, messageOf } from "../../../errors.js";
import type { Settings } from "../../config/settings.js";
import { readAcknowledged } from "../database/acknowledged.js";
import { isDamage } from "../database/damage.js";
import { checkFormat, type Db, openDatabase, RefusedStoreError } from "../database/schema.js";
import type { KindTable } from "../projections/kind-table.js";
import { closeTables, openTables } from "../tables.js";
import { RawPages } from "./raw-pages.js";
import { ReadableRows } from "./readable-rows.js";
import { rebuildProjections, resetCounters } from "./rebuild.js";
import { databaseFile, keepAside, putInPlace } from "./replace.js";
import { type Salvaged, Salvager } from "./salvage.js";

type RepairSettings = Pick<Settings, "node" | "stateDir" | "retainMs">;

/**
 * Replaces a damaged store with one that holds all that can be read of it, and returns what to tell the operator.
 * The caller must hold the state folder's lock. The original is not touched until the new store is complete.
 * Unless `mayLoseAll` is true, a file in which nothing at all can be read is left where it is.
 */
export function repairStore(settings: RepairSettings, kinds: KindTable, mayLoseAll: boolean): string {
  const { stateDir } = settings;
  const workFolder = join(stateDir, "repairing");
  rmSync(workFolder, { recursive: true, force: true });
  mkdirSync(workFolder, { mode: 0o700 });
  try {
    const salvaged = buildStore(join(workFolder, databaseFile), settings, kinds);
    if (!salvaged) return `The store in ${stateDir} is not damaged, so it was left as it is.`;
    if (salvaged.isUnrecognisable && !mayLoseAll) {
      throw new RefusedStoreError(
        "storage",
        `The store in ${stateDir} cannot be opened, and no message can be found in it. Restore a backup, or run \`rdma-chatd --repair\` to set it aside and get the history from peers.`,
      );
    }
    const aside = keepAside(stateDir, "damaged");
    putInPlace(join(workFolder, databaseFile), stateDir);
    const missing = salvaged.missing > 0 ? `At least ${salvaged.missing} could not be read. ` : "";
    return `${salvaged.entries} entries were salvaged. ${missing}The daemon gets what is missing from its peers, if they have it. The original is in ${aside}, which you can remove when you no longer need it.`;
  } catch (error) {
    if (error instanceof RefusedStoreError) throw error;
    throw new ChatError(
      "storage",
      `The store in ${stateDir} could not be repaired: ${messageOf(error).replace(/\.$/, "")}. A repair needs as much free space as ${databaseFile} takes.`,
    );
  } finally {
    rmSync(workFolder, { recursive: true, force: true });
  }
}

/** Returns null if not even the file's list of tables can be read. */
function openOriginal(path: string): Db | null {
  const db = new Database(path, { readonly: true, timeout: 2000 });
  try {
    checkFormat(db);
    db.prepare("SELECT 1 FROM sqlite_schema").all();
    return db;
  } catch (error) {
    db.close();
    if (isDamage(error)) return null;
    throw error;
  }
}

/** Builds the new store at `path`. Returns null if it turns out that the original is sound. */
function buildStore(
  path: string,
  { node, stateDir, retainMs }: RepairSettings,
  kinds: KindTable,
): (Salvaged & { isUnrecognisable: boolean }) | null {
  const originalPath = join(stateDir, databaseFile);
  const original = openOriginal(originalPath);
  const source = new ReadableRows(original);
  const target = openDatabase(path);
  let salvaged: Salvaged;
  try {
    // A failed repair is simply started again, so it needs no WAL, which would double the space that it takes.
    target.exec("PRAGMA journal_mode = MEMORY; PRAGMA temp_store = FILE; BEGIN");
    const salvager = new Salvager(target);
    salvager.copyTables(source);
    const [check] = [...source.query("PRAGMA integrity_check(1)")];
    if (check?.integrity_check === "ok" && !source.metDamage && salvager.rejected === 0) return null;
    original?.close();
    const pages = new RawPages(originalPath);
    salvager.copyUnreachableRows(pages);
    pages.close();
    salvaged = salvager.finish(readAcknowledged(stateDir));
    resetCounters(target, salvaged.lastPosition);
    target.exec("COMMIT");
  } finally {
    original?.close();
    target.close();
  }
  const fail = (problem: unknown) => {
    throw new Error(messageOf(problem));
  };
  const tables = openTables(path, { kinds, retainMs, events: { damaged: fail, full() {}, fatal: fail } });
  try {
    rebuildProjections(tables, node, salvaged.lastPosition);
    tables.wal.checkpoint("TRUNCATE");
  } finally {
    closeTables(tables);
  }
  return { ...salvaged, isUnrecognisable: original === null && salvaged.entries === 0 };
}
