import type { Cancel, Clock } from "../replication/environment.js";
import type { Lifetimes } from "./lifetimes.js";
import { isEssential, type SharedRecord } from "./record.js";
import type { Held } from "./record-index.js";
import type { SharedStore, SharedWrite, StoredRecord } from "./shared-store.js";

const saveDelayMs = 20;
const retryMs = 2000;
/** This keeps a transaction short, and its pages within the room that a nearly full disk has. */
const recordsPerWrite = 256;

const idOf = ({ space, key }: SharedRecord) => `${space.length}:${space}${key}`;

/** Brings the store up to date with the map in memory, and keeps trying while the disk refuses. */
export class Saver {
  /** The changes that are not written yet, by key. Null in `held` stands for a record that was dropped. */
  readonly #unsaved = new Map<string, { record: SharedRecord; held: Held | null }>();
  #cancelSave: Cancel | null = null;
  #failing = false;
  #syncing = false;
  /** The callers that wait for the next fsync, or null if none is needed. */
  #nextSync: (() => void)[] | null = null;
  #closed = false;

  constructor(
    private readonly store: SharedStore,
    private readonly clock: Clock,
    private readonly lifetimes: Lifetimes,
  ) {}

  /** How many changes the disk has refused so far. */
  get refused(): number {
    return this.#failing ? this.#unsaved.size : 0;
  }

  /** Writes one record at once. Throws if nothing was written. */
  saveNow(stored: StoredRecord): void {
    const essential = isEssential(stored.record);
    this.store.write({ ...this.#times(), dropped: [], records: [stored], essential });
    this.#unsaved.delete(idOf(stored.record));
  }

  saveSoon(held: Held): void {
    this.#add(held.record, held);
  }

  dropSoon(record: SharedRecord): void {
    this.#add(record, null);
  }

  /** Saves how far the records' lives have run. If that is lost, they are only kept for longer. */
  saveClock(): void {
    this.#tryToWrite([], false);
  }

  /** Calls back once all that was written is durable. Callers share an fsync. */
  sync(done: () => void): void {
    this.#nextSync ??= [];
    this.#nextSync.push(done);
    this.#startSync();
  }

  close(): void {
    this.#closed = true;
    this.#cancelSave?.();
    while (this.#unsaved.size > 0 && this.#saveSome());
  }

  #times(): Pick<SharedWrite, "clockMs" | "wallMs"> {
    return { clockMs: this.lifetimes.now(), wallMs: this.clock.now() };
  }

  #add(record: SharedRecord, held: Held | null): void {
    this.#unsaved.set(idOf(record), { record, held });
    this.#saveAfter(saveDelayMs);
  }

  #saveAfter(ms: number): void {
    if (this.#closed) return;
    this.#cancelSave ??= this.clock.after(ms, () => {
      this.#cancelSave = null;
      this.#failing = this.#unsaved.size > 0 && !this.#saveSome();
      if (!this.#failing) this.sync(() => {});
      if (this.#unsaved.size > 0) this.#saveAfter(this.#failing ? retryMs : 0);
    });
  }

  /** Returns whether it wrote anything. If the disk has no room for ordinary records, it writes the essential ones. */
  #saveSome(): boolean {
    if (this.#tryToWrite(this.#pick(false), false)) return true;
    const essential = this.#pick(true);
    return essential.length > 0 && this.#tryToWrite(essential, true);
  }

  #pick(essentialOnly: boolean): string[] {
    const ids: string[] = [];
    for (const [id, { record, held }] of this.#unsaved) {
      if (!essentialOnly || !held || isEssential(record)) ids.push(id);
      if (ids.length === recordsPerWrite) break;
    }
    return ids;
  }

  #tryToWrite(ids: string[], essential: boolean): boolean {
    const changes = ids.flatMap((id) => this.#unsaved.get(id) ?? []);
    const dropped = changes.filter(({ held }) => !held).map(({ record }) => record);
    const records = changes.flatMap(({ held }) => held ?? []);
    try {
      this.store.write({ ...this.#times(), dropped, records, essential });
    } catch {
      // The store reports its own errors, and `refused` says what is waiting.
      return false;
    }
    for (const id of ids) this.#unsaved.delete(id);
    return true;
  }

  #startSync(): void {
    const waiting = this.#nextSync;
    if (this.#syncing || !waiting || this.#closed) return;
    this.#syncing = true;
    this.#nextSync = null;
    this.store.sync(() => {
      this.#syncing = false;
      for (const done of waiting) done();
      this.#startSync();
    });
  }
}
