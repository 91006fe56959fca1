import { limits } from "../../../limits.js";
import { originalKind } from "../../../protocol/model/entry.js";
import type { Steps } from "../workers/serve-tasks.js";
import { type MessageReader, stepEntries } from "./message-reader.js";
import type { SortKey } from "./page.js";
import type { PageQuery } from "./page-finder.js";

export interface FoldedPageQuery extends Pick<PageQuery, "through" | "limit" | "forward" | "from" | "last"> {
  audience: number;
  /** Whether the message at `from` is erased. If it ends a long run, it stands for that run already. */
  fromErased: boolean;
}

/** A message on a page, and the number of erased messages before it that it stands for. */
export interface FoldedHit {
  position: number;
  deletedBefore?: number;
}

type Row = [position: number, stamp: number, log: string, erased: number];
/** Returns whether the walk should go on. */
type Visit = (row: Row, deletedBefore?: number) => boolean;
type Start = Pick<FoldedPageQuery, "forward" | "from" | "fromErased">;

const keyOf = ([, stamp, log]: Row): SortKey => [stamp, log];

/** Finds a page of one audience's history, in which the newest of a long run of erased messages stands for them all. */
export class FoldedPageFinder {
  constructor(
    private readonly store: MessageReader,
    private readonly query: FoldedPageQuery,
  ) {}

  *hits(): Steps<FoldedHit[]> {
    const { last, limit } = this.query;
    const start = last === undefined ? this.query : yield* this.#beforeLast(last);
    const hits: FoldedHit[] = [];
    yield* this.#walk(
      start,
      ([position], deletedBefore) => hits.push({ position, ...(deletedBefore && { deletedBefore }) }) < limit,
    );
    return hits;
  }

  *#beforeLast(count: number): Steps<Start> {
    let from: SortKey | undefined;
    let left = count;
    yield* this.#walk({ forward: false, fromErased: false }, (row) => {
      if (left-- === 0) from = keyOf(row);
      return from === undefined;
    });
    return { forward: true, from, fromErased: false };
  }

  *#walk({ forward, from, fromErased }: Start, visit: Visit): Steps {
    const { audience, through } = this.query;
    const [beyond, order] = forward ? [">", ""] : ["<", "DESC"];
    const sql = `SELECT pos, stamp, log, erased FROM entries INDEXED BY entries_in_order
      WHERE thread = @audience AND kind = ${originalKind} AND (stamp, log) ${beyond} (@stamp, @log)
      ORDER BY stamp ${order}, log ${order} LIMIT ${stepEntries}`;
    const run = new ErasedRun(forward, fromErased && !forward);
    let [stamp, log] = from ?? [forward ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY, ""];
    for (;;) {
      const rows = this.store.all<Row>(sql, { audience, stamp, log });
      for (const row of rows) {
        const [position, , , erased] = row;
        if (position > through) continue;
        if (erased) run.add(row);
        else if (!run.end(visit) || !visit(row)) return;
      }
      const lastRow = rows[stepEntries - 1];
      if (!lastRow) return void run.end(visit);
      [stamp, log] = keyOf(lastRow);
      yield;
    }
  }
}

/** The erased messages that a walk has met since the last one that is not erased. */
class ErasedRun {
  /** Only a short run needs its rows, so a long one keeps no more of them. */
  #rows: Row[] = [];
  #newest: Row | undefined;
  #length = 0;

  constructor(
    private readonly forward: boolean,
    /** Whether the run's newest message is on the page that this one continues. */
    private continued: boolean,
  ) {}

  add(row: Row): void {
    if (this.forward || this.#length === 0) this.#newest = row;
    if (++this.#length < limits.foldedRun) this.#rows.push(row);
  }

  /** Visits what stands for the run, and starts a new one. */
  end(visit: Visit): boolean {
    const [rows, newest, length, continued] = [this.#rows, this.#newest, this.#length, this.continued];
    [this.#rows, this.#length, this.continued] = [[], 0, false];
    if (length + Number(continued) < limits.foldedRun) return rows.every((row) => visit(row));
    return continued || !newest || visit(newest, length - 1);
  }
}
