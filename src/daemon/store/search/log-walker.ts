import { limits } from "../../../limits.js";
import { capMarks, type Mark } from "../../../protocol/model/position.js";
import type { Steps } from "../workers/serve-tasks.js";
import { type MessageReader, type Scope, stepEntries } from "./message-reader.js";

export interface MarksQuery {
  audiences: number[];
  /** Entries after this position are ignored. */
  through: number;
  floor: number;
}

export interface FirstUnseenQuery extends Scope {
  audiences: number[];
  /** The last sequence number that the reader has had, by log. */
  seen: Map<string, number>;
  /** In any other log, the stamp up to which entries count as had. A log for one node has its own. */
  floors: { shared: number; addressed: number };
}

type Row = [seq: number, position: number, stamp: number, audience: number];

const select = "SELECT seq, pos, stamp, thread FROM entries WHERE log = @log";
const backwards = `${select} AND seq < @seq ORDER BY seq DESC LIMIT @count`;
const forwards = `${select} AND seq > @seq ORDER BY seq LIMIT @count`;
/** Most walks end within a few entries, so the first step is short. */
const firstStepEntries = 16;

/** Converts between a position in this store and marks, which hold on every node, by walking each log. */
export class LogWalker {
  constructor(private readonly store: MessageReader) {}

  /** Finds each log's last entry in these audiences. Other entries never become marks, so nothing shows of them. */
  *marks({ audiences, through, floor }: MarksQuery): Steps<{ marks: Mark[]; floor: number }> {
    const readable = new Set(audiences);
    let found = { marks: [] as Mark[], floor };
    for (const [log] of this.#logs()) {
      for (const rows of this.#walk(backwards, log, Number.MAX_SAFE_INTEGER)) {
        const row = rows.find(([, position, , audience]) => position <= through && readable.has(audience));
        if (row) found.marks.push({ log, seq: row[0], stamp: row[2] });
        yield;
        if (row) break;
      }
      if (found.marks.length > 2 * limits.positionLogs) found = capMarks(found.marks, found.floor);
    }
    return capMarks(found.marks, found.floor);
  }

  /** Returns the position of the first entry of these audiences that the reader has not had, or null if there is none. */
  *firstUnseen({ audiences, seen, floors, pruned, through }: FirstUnseenQuery): Steps<number | null> {
    const wanted = new Set(audiences);
    let first = through + 1;
    for (const [log, dest] of this.#logs()) {
      const floor = seen.has(log) ? -1 : dest === null ? floors.shared : floors.addressed;
      // After a repair, a log's entries may have arrived in any order, so the walk goes to its end.
      for (const rows of this.#walk(forwards, log, seen.get(log) ?? 0)) {
        for (const [, position, stamp, audience] of rows)
          if (position > pruned && stamp > floor && wanted.has(audience)) first = Math.min(first, position);
        yield;
      }
    }
    return first > through ? null : first;
  }

  *#logs(): Generator<[id: string, dest: string | null]> {
    const sql = `SELECT id, dest FROM logs WHERE id > @after ORDER BY id LIMIT ${stepEntries}`;
    for (let after: string | undefined = ""; after !== undefined; ) {
      const logs: [string, string | null][] = this.store.all(sql, { after });
      yield* logs;
      after = logs.at(-1)?.[0];
    }
  }

  *#walk(sql: string, log: string, from: number): Generator<Row[]> {
    let count = firstStepEntries;
    for (let seq: number | undefined = from; seq !== undefined; count = Math.min(4 * count, stepEntries)) {
      const rows: Row[] = this.store.all(sql, { log, seq, count });
      yield rows;
      seq = rows[count - 1]?.[0];
    }
  }
}
