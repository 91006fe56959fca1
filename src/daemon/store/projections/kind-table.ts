import assert from "node:assert/strict";
import type { z } from "zod";
import { limits } from "../../../limits.js";
import { blankKind, type Entry, originalKind } from "../../../protocol/model/entry.js";
import type { Message } from "../../../protocol/model/message.js";
import type { Db } from "../database/schema.js";
import type { Entries, StoredEntry } from "../log/entries.js";

/** What the store needs to know about a kind of entry. `EntryKind` in messaging adds the rules. */
export interface StoredKind<Body = unknown> {
  /** The number in the entry's `kind` field. Once it is released, it never changes its meaning. */
  readonly code: number;
  /**
   * The schema of `{ ref, text, extra }`, with `extra` parsed from its JSON. A peer's entry that does not match is
   * treated like one of an unknown kind, unless it is an original message, which is always shown.
   */
  readonly schema: z.ZodType<Body>;
  /** Whether deleting a message also erases the entries of this kind that refer to it, whichever arrives first. */
  readonly erasedWithOriginal: boolean;
  /** Called once, when the store opens. */
  openProjection?(store: ProjectionContext): Projection<Body>;
}

export interface ProjectionContext {
  db: Db;
  entries: Entries;
  /** Erases a message, its file, and every entry that is erased with it. The message need not have arrived yet. */
  erase(id: string): void;
  /** Reduces an entry that a later one has superseded to its place in the log, which gives its space back. */
  blank(position: number): void;
}

/** The state that a kind derives from its entries. Its writes are part of the store's own transactions. */
export interface Projection<Body = unknown> {
  /**
   * Called when an entry of the kind has been stored. `originalPosition` is null if the message that it refers to is
   * not here. If that message arrives later, this is called again, so applying an entry twice must do no harm.
   */
  apply(body: Body, originalPosition: number | null, stored: StoredEntry): void;
  /** Called when a message has been deleted. */
  onErased?(id: string): void;
  /** Called when the entries up to this position have been pruned. */
  onPruned?(through: number): void;
  /** Called after a rollback. Only a projection that keeps state in memory needs it. */
  reload?(): void;

  /** Whether a stored entry of the kind has deleted this message. */
  hasDeleted?(id: string): boolean;
  /** Returns the entry whose text and level are shown in place of the original's. */
  revisionOf?(original: StoredEntry): StoredEntry | null;
  /** Returns the entry whose file is shown in place of the original's. */
  fileRevisionOf?(original: StoredEntry): StoredEntry | null;
  /** Returns the originals in (after, upTo] that must outlive pruning, because of a revision beyond `prunedThrough`. */
  revisedOriginals?(after: number, upTo: number, prunedThrough: number): number[];
  /** Adds the kind's own fields to a message that history is about to show. */
  annotate?(message: Message, original: StoredEntry): void;
}

function parseJson(json: string | null): unknown {
  try {
    return json === null ? null : JSON.parse(json);
  } catch {
    return null;
  }
}

export function parseBody(kind: StoredKind, { ref, text, extra }: Pick<Entry, "ref" | "text" | "extra">) {
  return kind.schema.safeParse({ ref, text, extra: parseJson(extra) });
}

/** The kinds that a daemon knows, by their number. */
export class KindTable<Kind extends StoredKind = StoredKind> {
  readonly #byCode: (Kind | undefined)[] = [];

  constructor(readonly all: readonly Kind[]) {
    for (const kind of all) {
      const { code } = kind;
      assert(
        Number.isInteger(code) && code >= 0 && code <= limits.entryKind,
        `A kind's number must be between 0 and ${limits.entryKind}.`,
      );
      assert(!this.#byCode[code] && code !== blankKind, `Two kinds have the number ${code}.`);
      this.#byCode[code] = kind;
    }
    const original = this.#byCode[originalKind];
    assert(original, "The table must include the kind of an original message.");
    assert(
      !original.openProjection,
      "Original messages are stored in bulk, so they cannot have a projection.",
    );
  }

  get(code: number): Kind | undefined {
    return this.#byCode[code];
  }

  /** Returns the entry's kind, or undefined if the kind is unknown or the entry does not match its schema. */
  recognize(entry: Entry): Kind | undefined {
    const kind = this.#byCode[entry.kind];
    return entry.kind === originalKind || (kind && parseBody(kind, entry).success) ? kind : undefined;
  }
}
