import Database from "better-sqlite3";
import { codeOf } from "../../../errors.js";
import { originalKind } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { Db } from "../database/schema.js";
import { isChecked, parseExtra } from "../log/extra.js";

export const editKind = 1;

/** How many entries one statement looks at. A statement is a read transaction, and a long one stops checkpoints. */
export const stepEntries = 2048;

/** SQL for whether the text of entry `e` is short enough to be fetched in bulk. It does not read the text. */
export const isShort = "octet_length(e.text) <= 1024";

/** SQL for the text that is shown for message `e`, or null if `shownText` is needed to get it. */
export const plainText = `CASE WHEN ${isShort} AND e.extra IS NULL
  AND NOT EXISTS (SELECT 1 FROM revisions WHERE original = e.pos) THEN e.text END`;

/** SQL for whether entry `e` is in one of the `ranges`. */
export const inRange = "e.pos > @after AND e.pos <= @through";

/** SQL for whether entry `e` is in the statement's `RowFilter`. A list in the SQL would be parsed again for each step. */
export const inAudiences = "e.pos > start_of(e.thread)";

/** What the SQL functions `start_of` and `may_match` answer from. */
export interface RowFilter {
  /** For each audience of a query, the position after which its entries count. */
  starts: ReadonlyMap<number, number>;
  mayMatch?: ((text: string) => boolean) | undefined;
}

export function filterFor(audiences: number[]): RowFilter {
  return { starts: new Map(audiences.map((audience) => [audience, 0])) };
}

export interface Scope {
  /** The store is pruned up to this position. A few older messages remain, because they have later revisions. */
  pruned: number;
  /** Entries after this position are ignored. */
  through: number;
}

/** The positions in (after, through]. */
export interface Range {
  after: number;
  through: number;
}

/** Divides the positions in (after, through] into steps. */
export function* ranges(after: number, through: number, forward: boolean): Generator<Range> {
  for (let done = 0; done < through - after; done += stepEntries) {
    yield forward
      ? { after: after + done, through: Math.min(through, after + done + stepEntries) }
      : { after: Math.max(after, through - done - stepEntries), through: through - done };
  }
}

export interface Original {
  position: number;
  stamp: number;
  extra: string | null;
}

/** Opens a worker's own connection to the store. */
export function openStore(path: string): Db {
  const db = new Database(path, { fileMustExist: true, timeout: 2000 });
  return db.exec("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -2048; PRAGMA temp_store = MEMORY");
}

const withName = (text: string, name: string | undefined) => (name === undefined ? text : `${text}\n${name}`);

/**
 * Reads the store for queries and for the index. No method leaves a transaction open. Rows on a damaged page are
 * left out, and `onDamage` is called.
 */
export class MessageReader {
  readonly #statements = new Map<string, ReturnType<Db["prepare"]>>();
  #filter: RowFilter | undefined;

  constructor(
    private readonly db: Db,
    private readonly onDamage: () => void,
  ) {
    db.function("start_of", (audience: number) => this.#filter?.starts.get(audience) ?? null);
    db.function("may_match", (text: string | null) =>
      Number(text === null || (this.#filter?.mayMatch?.(text) ?? true)),
    );
  }

  all<Row>(sql: string, values: object): Row[] {
    return this.#attempt<Row>(sql, values) ?? [];
  }

  /** Runs a statement that uses `inRange`. If that fails, it tries each half, to save what is readable. */
  inRange<Row>(sql: string, { after, through }: Range, values: object = {}, filter?: RowFilter): Row[] {
    const rows = this.#attempt<Row>(sql, { ...values, after, through }, filter);
    if (rows || through - after === 1) return rows ?? [];
    const middle = Math.floor((after + through) / 2);
    const halves = [
      { after, through: middle },
      { after: middle, through },
    ];
    return halves.flatMap((half) => this.inRange<Row>(sql, half, values, filter));
  }

  /** Runs a statement that takes `@positions` as JSON. If that fails, it tries each position by itself. */
  atPositions<Row>(sql: string, positions: number[], values: object, filter?: RowFilter): Row[] {
    const read = (some: number[]) =>
      this.#attempt<Row>(sql, { ...values, positions: JSON.stringify(some) }, filter);
    return read(positions) ?? positions.flatMap((position) => read([position]) ?? []);
  }

  value<Value>(sql: string, values: object = {}): Value | undefined {
    return this.all<[Value]>(sql, values)[0]?.[0];
  }

  original(id: string): Original | undefined {
    const [row] = this.all<[number, number, string | null]>(
      `SELECT pos, stamp, extra FROM entries WHERE log = @log AND seq = @seq AND kind = ${originalKind}`,
      parseMessageId(id) ?? { log: "", seq: 0 },
    );
    return row && { position: row[0], stamp: row[1], extra: row[2] };
  }

  /** Returns one entry's own text, and the name of its own file. */
  ownText(position: number): string {
    const sql = "SELECT text, extra FROM entries WHERE pos = @position";
    const [text = "", extra = null] = this.all<[string, string | null]>(sql, { position })[0] ?? [];
    return withName(text, parseExtra(extra).file?.name);
  }

  /** Returns a message's newest text, and the name of the file that is shown with it. */
  shownText(position: number): string {
    const [row] = this.all<[string, string | null, string | null]>(
      `SELECT coalesce(r.text, e.text), e.extra, r.ref FROM entries e
      LEFT JOIN revisions ON original = e.pos LEFT JOIN entries r ON r.pos = edit AND NOT r.erased
      WHERE e.pos = @position`,
      { position },
    );
    if (!row) return "";
    const [text, extra, ref] = row;
    const revised = ref === null ? undefined : this.revisedFileName(ref, extra);
    return withName(text, revised ?? parseExtra(extra).file?.name);
  }

  /** Returns the file's name in the newest of the message's revisions that has a file. */
  revisedFileName(id: string, originalExtra: string | null): string | undefined {
    const extra = this.value<string>(
      `SELECT extra FROM entries INDEXED BY entries_by_ref
      WHERE ref = @id AND kind = ${editKind} AND json_valid(extra) AND extra -> 'file' IS NOT NULL
        AND ${isChecked} = @checked
      ORDER BY stamp DESC, log DESC LIMIT 1`,
      { id, checked: parseExtra(originalExtra).checked ? 1 : 0 },
    );
    return parseExtra(extra ?? null).file?.name;
  }

  #attempt<Row>(sql: string, values: object, filter?: RowFilter): Row[] | undefined {
    this.#filter = filter;
    const statement = this.#statements.get(sql) ?? this.db.prepare(sql).raw();
    this.#statements.set(sql, statement);
    try {
      return statement.all(values) as Row[];
    } catch (error) {
      if (!codeOf(error)?.startsWith("SQLITE_CORRUPT")) throw error;
      this.onDamage();
      return undefined;
    }
  }
}
