import { formatCursor, parseCursor } from "../../../protocol/model/ids.js";
import type { Db } from "../database/schema.js";

interface Start {
  /** The first position that it gave out. */
  first: number;
  id: string;
}

/** A cursor names the start that gave its position out, since a restore or a power cut gives it out again. */
export class Cursors {
  #starts: Start[] = [];
  readonly #sql;

  constructor(db: Db) {
    this.#sql = {
      all: db.prepare<[], Start>("SELECT first, id FROM starts ORDER BY first"),
      add: db.prepare("INSERT INTO starts VALUES (?, ?)"),
    };
    this.load();
  }

  get empty(): boolean {
    return this.#starts.length === 0;
  }

  load(): void {
    this.#starts = this.#sql.all.all();
  }

  /** Called with each write, so that a start that stores nothing needs no room on the disk. */
  claim(id: string, first: number): void {
    if (this.#starts.at(-1)?.id === id) return;
    this.#sql.add.run(first, id);
    this.#starts.push({ first, id });
  }

  at(position: number): string {
    const start = this.#starts.findLast(({ first }) => first <= position);
    return formatCursor(start?.id ?? "", position);
  }

  /** Where a cursor of this store points. `lost` if that is past all that is left of its start. */
  locate(cursor: string, newest: number): { position: number; lost: boolean } | null {
    const parsed = parseCursor(cursor);
    const index = this.#starts.findLastIndex(({ id }) => id === parsed?.start);
    if (!parsed || index < 0) return null;
    const end = (this.#starts[index + 1]?.first ?? newest + 1) - 1;
    return { position: Math.min(parsed.position, end), lost: parsed.position > end };
  }
}
