import { originalKind } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";
import { Cursors } from "../log/cursors.js";
import { parseExtra } from "../log/extra.js";
import { createIndex, markingErrors, openIndex, wildcard } from "./index-file.js";
import { editKind, inRange, isShort, MessageReader, ranges, type Scope } from "./message-reader.js";
import { type Batch, Shards } from "./shards.js";
import { indexedText } from "./words.js";

const MiB = 1024 * 1024;
/** One transaction indexes at most this much, or else a single message. That bounds the WAL. */
const batch = { characters: MiB, positions: 16_384 };
/** The index stops growing at this share of `retain-size`, and searches scan what it lacks. */
const shareOfStore = 0.75;

/** Copies the words of the store's entries to the index, and removes those that the store no longer has. */
export class IndexWriter {
  readonly #store: MessageReader;
  readonly #cursors: Cursors;
  #shards: Shards | undefined;
  #metDamage = false;

  constructor(
    private readonly db: Db,
    private readonly path: string,
    private readonly retainBytes: number,
    onDamage: () => void,
  ) {
    this.#store = new MessageReader(db, () => {
      this.#metDamage = true;
      onDamage();
    });
    this.#cursors = new Cursors(db);
  }

  create({ pruned, through }: Scope): void {
    const progress = { cursor: this.#newestCursor(through), indexed: pruned, scrubbed: through, pruned };
    markingErrors(() => createIndex(this.path, progress));
  }

  /** Does one batch of work. Returns the position that the index has reached, and whether to call again. */
  advance({ pruned, through }: Scope): { indexed: number; more: boolean } {
    const { indexed } = this.#use((shards) => shards.progress);
    if (this.#use((shards) => shards.dropPruned(pruned))) return { indexed, more: true };
    const after = Math.max(indexed, pruned);
    const isFull = this.#use((shards) => shards.bytes) >= Math.max(MiB, this.retainBytes * shareOfStore);
    if (after >= through || isFull) return { indexed, more: false };
    const next = this.#readBatch(after, Math.min(through, after + batch.positions));
    const cursor = this.#newestCursor(through);
    this.#use((shards) => shards.add(next, cursor));
    return { indexed: next.through, more: next.through < through };
  }

  /** Removes every word of the pruned and erased entries. Returns false if a damaged page may have hidden a delete. */
  scrub({ pruned, through }: Scope): boolean {
    this.#metDamage = false;
    while (this.#use((shards) => shards.dropPruned(pruned)));
    this.#use((shards) => shards.removePruned(pruned));
    const { scrubbed } = this.#use((shards) => shards.progress);
    for (const range of ranges(Math.max(scrubbed, pruned), through, true)) {
      const sql = `SELECT DISTINCT ref FROM entries e NOT INDEXED WHERE ${inRange} AND ref IS NOT NULL`;
      const ids = this.#store.inRange<[string]>(sql, range).flat();
      if (ids.length === 0 && range.through < through) continue;
      const originals = ids.flatMap((id) => this.#store.original(id)?.position ?? []);
      const erased = [...originals, ...this.#use((shards) => shards.editsOf(ids))].filter(
        (at) => !this.#isLive(at),
      );
      const cursor = this.#newestCursor(through);
      this.#use((shards) => shards.removeErased(erased, range.through, cursor));
    }
    while (this.#use((shards) => shards.mergeDirty()));
    this.#use((shards) => shards.emptyWal());
    return !this.#metDamage;
  }

  closeIndex(_: null): void {
    this.#shards?.close();
    this.#shards = undefined;
  }

  close(): void {
    this.closeIndex(null);
    this.db.close();
  }

  /** Each entry is indexed with only its own words, so an edit never has to change what is indexed already. */
  #readBatch(after: number, through: number): Batch {
    const read: Batch = { documents: [], after, through, oldest: Number.MAX_SAFE_INTEGER, newest: 0 };
    // Rows cross between SQLite and JavaScript more quickly as JSON.
    const sql = `SELECT json_group_array(json_array(
        pos, stamp, iif(kind = ${editKind}, ref, NULL), iif(${isShort} AND extra IS NULL, text, NULL)))
      FROM entries e NOT INDEXED WHERE ${inRange} AND kind IN (${originalKind}, ${editKind}) AND NOT erased`;
    const edited = new Map<string, Edited>();
    let characters = 0;
    for (const range of ranges(after, through, true)) {
      const rows = this.#store.inRange<[string]>(sql, range).flatMap(([json]) => JSON.parse(json) as Row[]);
      for (const [position, stamp, ref, text] of rows) {
        let words = indexedText(text ?? this.#store.ownWords(position));
        characters += words.length;
        if (characters > batch.characters && read.documents.length > 0)
          return { ...read, through: position - 1 };
        const message = ref === null ? undefined : (edited.get(ref) ?? this.#describe(ref));
        if (ref !== null && message) edited.set(ref, message);
        if (message?.mayBeSplit) words += ` ${wildcard}`;
        read.oldest = Math.min(read.oldest, message?.oldest ?? stamp);
        read.newest = Math.max(read.newest, message?.newest ?? stamp);
        read.documents.push({ position, words, ref });
      }
    }
    return read;
  }

  #describe(id: string): Edited {
    const original = this.#store.original(id);
    // The message may still arrive, with any stamp.
    if (!original) return { oldest: 0, newest: Number.MAX_SAFE_INTEGER, mayBeSplit: true };
    const { file, title, tags } = parseExtra(original.extra);
    const other = file ?? title ?? tags ?? this.#store.revisedFileName(id, original.extra);
    return { oldest: original.stamp, newest: original.stamp, mayBeSplit: other !== undefined };
  }

  #isLive(position: number): boolean {
    const sql = `SELECT 1 FROM entries WHERE pos = @position AND kind IN (${originalKind}, ${editKind}) AND NOT erased`;
    return this.#store.value(sql, { position }) !== undefined;
  }

  #newestCursor(through: number): string {
    const newest = this.#store.value<number | null>("SELECT max(pos) FROM entries") ?? 0;
    this.#cursors.load();
    return this.#cursors.at(Math.max(newest, through));
  }

  #use<Result>(use: (shards: Shards) => Result): Result {
    return markingErrors(() => {
      this.#shards ??= new Shards(openIndex(this.path), Math.max(1, this.retainBytes / (1024 * MiB)));
      return use(this.#shards);
    });
  }
}

type Row = [position: number, stamp: number, ref: string | null, text: string | null];

/** What the index needs to know about the message that an edit belongs to. */
interface Edited extends Pick<Batch, "oldest" | "newest"> {
  /** The text may come from one entry, and the title, tags or file from another. Every search then tests the message. */
  mayBeSplit: boolean;
}
