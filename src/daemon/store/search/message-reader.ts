import Database from "better-sqlite3";
import { codeOf } from "../../../errors.js";
import { originalKind } from "../../../protocol/model/entry.js";
import { formatMessageId, parseMessageId } from "../../../protocol/model/ids.js";
import { toLevel } from "../../../protocol/model/levels.js";
import type { Message } from "../../../protocol/model/message.js";
import type { Sent } from "../../../protocol/model/senders.js";
import type { Db } from "../database/schema.js";
import { type Extra, isChecked, parseExtra } from "../log/extra.js";

export const editKind = 1;

/** How many entries one statement looks at. A statement is a read transaction, and a long one stops checkpoints. */
export const stepEntries = 2048;

/** SQL for whether the text of entry `e` is short enough to be fetched in bulk. It does not read the text. */
export const isShort = "octet_length(e.text) <= 1024";

/** SQL for whether message `e` has been edited. */
export const isRevised = "EXISTS (SELECT 1 FROM revisions WHERE original = e.pos)";

/** SQL for the text that is shown for message `e`, or null if `shown` is needed to get it. */
export const plainText = `CASE WHEN ${isShort} AND e.extra IS NULL AND NOT ${isRevised} THEN e.text END`;

/** SQL for one field of the `extra` of entry `e`. */
export const extraField = (name: keyof Extra): string =>
  `iif(json_valid(e.extra), e.extra ->> '${name}', NULL)`;

/** SQL for the node that wrote entry `e`. */
export const origin = "(SELECT origin FROM logs WHERE id = e.log)";

/** SQL for whether the statement's `RowFilter` wants the sender of entry `e`. */
export const fromWanted = `wants_sender(e.user, ${origin}, ${extraField("via")})`;

/** SQL for whether entry `e` is in one of the `ranges`. */
export const inRange = "e.pos > @after AND e.pos <= @through";

/** SQL for whether entry `e` is in the statement's `RowFilter`. A list in the SQL would be parsed again for each step. */
export const inAudiences = "e.pos > start_of(e.thread)";

/** What the SQL functions `start_of`, `may_match`, `wants_sender` and `read_through` answer from. */
export interface RowFilter {
  /** For each audience of a query, the position after which its entries count. */
  starts: ReadonlyMap<number, number>;
  mayMatch?: ((text: string) => boolean) | undefined;
  wantsSender?: ((sender: Sent) => boolean) | undefined;
  /** The stamp up to which the user has read this log's messages for this audience. */
  readThrough?: ((audience: number, log: string) => number) | undefined;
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

/** A message as history shows it, with what a query may test. */
export interface Shown
  extends Pick<Message, "id" | "from" | "via" | "to" | "text" | "level" | "title" | "tags" | "replyToUser"> {
  position: number;
  audience: number;
  log: string;
  stamp: number;
  fileName: string | undefined;
}

// biome-ignore format: one row
type ShownRow = [log: string, seq: number, stamp: number, audience: number, to: string, user: string, origin: string,
  text: string, level: string, extra: string | null, isEdited: number, editExtra: string | null];

function senderOf(user: string, node: string, via: string | undefined): Sent {
  return { from: via === undefined ? `${user}@${node}` : user, via };
}

/** Returns all of a message's words that a search looks at. */
export function wordsOf({
  text,
  title,
  tags = [],
  fileName,
}: Pick<Shown, "text" | "title" | "tags" | "fileName">): string {
  return [text, title, ...tags, fileName].filter((part) => part !== undefined).join("\n");
}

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
    db.function("wants_sender", (user: string, node: string, via: string | null) =>
      Number(
        this.#filter?.wantsSender?.(senderOf(user, node, via === null ? undefined : String(via))) ?? true,
      ),
    );
    db.function(
      "read_through",
      (audience: number, log: string) => this.#filter?.readThrough?.(audience, log) ?? -1,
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

  /** Returns one entry's own words. For a reply, those include the name of the user whom it answers. */
  ownWords(position: number): string {
    const sql = "SELECT text, extra FROM entries WHERE pos = @position";
    const [text = "", json = null] = this.all<[string, string | null]>(sql, { position })[0] ?? [];
    const { title, tags, file, replyToUser = "" } = parseExtra(json);
    return `${wordsOf({ text, title, tags, fileName: file?.name })}\n${replyToUser}`;
  }

  /** Returns a message with its newest revision, or undefined if it has been pruned or cannot be read. */
  shown(position: number): Shown | undefined {
    const [row] = this.all<ShownRow>(
      `SELECT e.log, e.seq, e.stamp, e.thread, (SELECT target FROM threads WHERE id = e.thread), e.user, ${origin},
        coalesce(r.text, e.text), coalesce(r.level, e.level), e.extra, r.pos IS NOT NULL, r.extra FROM entries e
      LEFT JOIN revisions ON original = e.pos LEFT JOIN entries r ON r.pos = edit AND NOT r.erased
      WHERE e.pos = @position`,
      { position },
    );
    if (!row) return undefined;
    const [log, seq, stamp, audience, to, user, node, text, level, json, isEdited, editJson] = row;
    const id = formatMessageId(log, seq);
    const [own, edit] = [parseExtra(json), parseExtra(editJson)];
    const { from, via } = senderOf(user, node, own.via);
    return {
      position,
      audience,
      log,
      stamp,
      id,
      from,
      via,
      to,
      text,
      level: toLevel(level),
      title: edit.title ?? own.title,
      tags: edit.tags ?? own.tags,
      replyToUser: own.replyToUser,
      fileName: (isEdited ? this.revisedFileName(id, json) : undefined) ?? own.file?.name,
    };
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
