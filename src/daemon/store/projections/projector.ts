import assert from "node:assert/strict";
import { type Entry, originalKind } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { Message } from "../../../protocol/model/message.js";
import type { Damage } from "../database/damage.js";
import type { Db } from "../database/schema.js";
import type { Entries, StoredEntry } from "../log/entries.js";
import { erasedExtra } from "../log/extra.js";
import type { Eraser } from "./eraser.js";
import { type KindTable, type Projection, parseBody } from "./kind-table.js";
import { type CountedRow, countedColumns } from "./usage-counters.js";

/**
 * Passes entries to the projections of their kinds, and erases what a kind asks it to erase. An entry may arrive
 * before the message that it refers to, and the result is the same in either order.
 */
export class Projector {
  /** The messages that were referred to before they arrived, and whether each is already deleted. */
  #awaited = new Map<string, boolean>();
  readonly #byKind = new Map<number, Projection>();
  readonly #sql;

  constructor(
    private readonly db: Db,
    private readonly kinds: KindTable,
    private readonly entries: Entries,
    private readonly eraser: Eraser,
    private readonly damage: Damage,
  ) {
    const counted = `SELECT ${countedColumns} FROM entries`;
    const erasableKinds = kinds.all.filter((kind) => kind.erasedWithOriginal).map(({ code }) => code);
    this.#sql = {
      awaited: db.prepare<[], [string, number]>("SELECT id, deleted FROM early").raw(),
      await: db.prepare("REPLACE INTO early VALUES (?, ?)"),
      stopAwaiting: db.prepare("DELETE FROM early WHERE id = ?"),
      unfinished: db.prepare<[], string>("SELECT id FROM unfinished_deletes").pluck(),
      original: db.prepare<[string, number], CountedRow>(
        `${counted} WHERE log = ? AND seq = ? AND kind = ${originalKind}`,
      ),
      referring: db.prepare<[string], number>("SELECT pos FROM entries WHERE ref = ? ORDER BY pos").pluck(),
      erasable: db.prepare<[string], CountedRow>(
        `${counted} WHERE ref = ? AND kind IN (${erasableKinds.join()}) AND NOT erased`,
      ),
    };
    this.#loadAwaited();
    const context = {
      db,
      entries,
      erase: (id: string) => this.#eraseMessage(id),
      blank: (position: number) => eraser.blank(position),
    };
    for (const kind of kinds.all) {
      if (kind.openProjection) this.#byKind.set(kind.code, kind.openProjection(context));
    }
  }

  /** While this is false, plain messages can be stored in bulk without calling `beforeInsert` and `afterInsert`. */
  get awaitsOriginals(): boolean {
    return this.#awaited.size > 0;
  }

  reload(): void {
    this.#loadAwaited();
    for (const projection of this.#byKind.values()) projection.reload?.();
  }

  /** Erases the entry in place if its delete came first, so that its text is neither stored nor passed on. */
  beforeInsert(id: string, entry: Entry): void {
    const { kind, ref } = entry;
    const deleted =
      kind === originalKind
        ? this.#awaited.get(id)
        : ref !== null && this.kinds.get(kind)?.erasedWithOriginal && this.#isDeleted(ref);
    if (deleted) Object.assign(entry, { erased: true, text: "", extra: erasedExtra(entry.extra) });
  }

  afterInsert(id: string, stored: StoredEntry): void {
    if (stored.entry.kind !== originalKind) this.#apply(stored);
    else if (this.#awaited.has(id)) {
      this.#stopAwaiting(id);
      for (const position of this.#sql.referring.all(id)) {
        // Applying one entry may have turned another into a blank.
        const referring = this.entries.at(position);
        if (referring) this.#apply(referring);
      }
    }
  }

  onPruned(through: number): void {
    for (const projection of this.#byKind.values()) projection.onPruned?.(through);
  }

  /** Whether an earlier release deleted messages here, and left entries of kinds that it did not know. */
  get hasUnfinishedDeletes(): boolean {
    return this.#sql.unfinished.get() !== undefined;
  }

  finishDeletes(): void {
    for (const id of this.#sql.unfinished.all()) this.#eraseMessage(id);
    this.db.exec("DELETE FROM unfinished_deletes");
  }

  /** Stops waiting for the messages that were pruned or skipped, and so will never arrive. */
  sweep(mayStillArrive: (log: string, seq: number) => boolean): void {
    for (const id of this.#awaited.keys()) {
      const parsed = parseMessageId(id);
      if (!parsed || !mayStillArrive(parsed.log, parsed.seq)) this.#stopAwaiting(id);
    }
  }

  /** Returns the entry that is shown in place of the original, or null if the original is shown as it was sent. */
  revisionOf(original: StoredEntry): StoredEntry | null {
    return this.#firstOf(original, "revisionOf");
  }

  /** Returns the revision whose file is shown with the original, or null if no revision has a file. */
  fileRevisionOf(original: StoredEntry): StoredEntry | null {
    return this.#firstOf(original, "fileRevisionOf");
  }

  /** Returns the originals in (after, upTo] that are shown with a revision that lies beyond `prunedThrough`. */
  revisedOriginals(after: number, upTo: number, prunedThrough: number): Set<number> {
    const projections = [...this.#byKind.values()];
    return new Set(projections.flatMap((each) => each.revisedOriginals?.(after, upTo, prunedThrough) ?? []));
  }

  annotate(message: Message, original: StoredEntry): void {
    for (const projection of this.#byKind.values()) projection.annotate?.(message, original);
  }

  #firstOf(original: StoredEntry, question: "revisionOf" | "fileRevisionOf"): StoredEntry | null {
    if (original.entry.erased) return null;
    for (const projection of this.#byKind.values()) {
      const revision = this.damage.attempt(
        () => projection[question]?.(original),
        () => null,
      );
      if (revision) return revision;
    }
    return null;
  }

  #apply(stored: StoredEntry): void {
    const { entry } = stored;
    const kind = this.kinds.get(entry.kind);
    const projection = this.#byKind.get(entry.kind);
    if (!kind || !projection) return;
    const body = parseBody(kind, entry);
    if (!body.success) return;
    const { ref } = entry;
    const original = ref === null ? undefined : this.#findOriginal(ref);
    if (ref !== null && !original && !this.#awaited.has(ref)) this.#await(ref, false);
    projection.apply(body.data, original?.position ?? null, stored);
  }

  #isDeleted(id: string): boolean {
    if (this.#awaited.get(id) || this.#findOriginal(id)?.erased) return true;
    // The original may have been pruned while its delete is still stored.
    return [...this.#byKind.values()].some((projection) => projection.hasDeleted?.(id));
  }

  #eraseMessage(id: string): void {
    assert(this.db.inTransaction, "A message can be erased only while an entry is being applied.");
    const original = this.#findOriginal(id);
    if (!original) this.#await(id, true);
    else if (!original.erased) this.eraser.erase(original);
    for (const row of this.#sql.erasable.all(id)) this.eraser.erase(row);
    for (const projection of this.#byKind.values()) projection.onErased?.(id);
  }

  #findOriginal(id: string): CountedRow | undefined {
    const parsed = parseMessageId(id);
    return parsed ? this.#sql.original.get(parsed.log, parsed.seq) : undefined;
  }

  #loadAwaited(): void {
    this.#awaited = new Map(this.#sql.awaited.all().map(([id, deleted]) => [id, deleted === 1]));
  }

  #await(id: string, deleted: boolean): void {
    this.#sql.await.run(id, Number(deleted));
    this.#awaited.set(id, deleted);
  }

  #stopAwaiting(id: string): void {
    this.#sql.stopAwaiting.run(id);
    this.#awaited.delete(id);
  }
}
