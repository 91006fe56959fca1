import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { SharedRow } from "../../protocol/wire/shared-state.js";
import type { Clock } from "../replication/environment.js";
import { type Caps, checkCaps, checkShape, hasRoomForPeer } from "./caps.js";
import { Lifetimes, outlive } from "./lifetimes.js";
import { beats, fromRow, hashOf, isEssential, type SharedDraft, type SharedRecord, toRow } from "./record.js";
import { type Held, RecordIndex } from "./record-index.js";
import { Saver } from "./saver.js";
import type { SharedStore } from "./shared-store.js";
import { rulesOf } from "./spaces.js";

export type { SharedDraft, SharedRecord };
export type SharedListener = (record: SharedRecord) => void;

/** What replication hears from the map. */
export interface MapEvents {
  /** This node wrote the record. */
  written(held: Held): void;
  /** Some records reached the end of their lives. */
  dropped(): void;
}

/**
 * A last-writer-wins map, which `SharedReplica` copies to every node. Reads also return removals, whose `value` is null,
 * and records that have expired but are still kept, so a reader has to check both fields.
 */
export class SharedMap {
  readonly index: Omit<RecordIndex, "put" | "remove">;
  readonly #index = new RecordIndex();
  readonly #lifetimes: Lifetimes;
  readonly #saver: Saver;
  readonly #listeners = new Map<string, Set<SharedListener>>();
  #events: MapEvents | null = null;
  /** No record's deadline is earlier than this. */
  #firstDeadline = Number.POSITIVE_INFINITY;
  #overflowed = false;

  constructor(
    store: SharedStore,
    private readonly clock: Clock,
    private readonly caps: Caps = limits,
  ) {
    const { clockMs, wallMs, records } = store.load();
    this.index = this.#index;
    this.#lifetimes = new Lifetimes(clock, clockMs);
    this.#saver = new Saver(store, clock, this.#lifetimes);
    const stoppedMs = wallMs === null ? 0 : Math.max(0, clock.now() - wallMs);
    for (const { record, deadline } of records) {
      const perishes = deadline !== null && rulesOf(record.space).perishable;
      const held = this.#put(record, perishes ? Math.max(0, deadline - stoppedMs) : deadline);
      if (perishes) this.#saver.saveSoon(held);
    }
  }

  /** What an operator should know about the map. */
  get warnings(): string[] {
    const { refused } = this.#saver;
    const unsaved = `The disk has refused changes to the shared state, such as tokens and blocks (${refused} so far). They are in force, and will be saved once the disk accepts writes.`;
    const overflow =
      "The shared state is too large, so this node has left out some of its peers' records. Tokens and blocks may be missing here.";
    return [...(refused > 0 ? [unsaved] : []), ...(this.#overflowed ? [overflow] : [])];
  }

  get(space: string, key: string): SharedRecord | undefined {
    return this.#index.get(space, key)?.record;
  }

  ownedBy(space: string, owner: string): SharedRecord[] {
    return Array.from(this.#index.partOf(space, owner).held, ({ record }) => record);
  }

  all(space: string): SharedRecord[] {
    return Array.from(this.#index.inSpace(space), ({ record }) => record);
  }

  /**
   * The record is visible at once, and the promise resolves when it is durable. Setting a key that has a final record
   * changes nothing. If it rejects, nothing has changed, unless the error's `data.inForce` is true: a full disk does
   * not stop an essential record from taking effect.
   */
  set(draft: SharedDraft): Promise<void> {
    return new Promise((resolve) => this.write(draft, resolve));
  }

  /** Like `set`, but it throws and calls back, so that the simulator controls when the answer comes. */
  write(draft: SharedDraft, durable: () => void): void {
    this.dropEnded();
    const before = this.#index.get(draft.space, draft.key);
    // The disk may have refused the final record, so it is written again before the answer says that it is durable.
    if (before?.record.final) this.#saveInForce(before);
    else this.#replace(before, draft);
    this.#saver.sync(durable);
  }

  /** Like `set`, for a value of unknown age. Any record that was set for the key, on whichever node, beats it. */
  seed(draft: SharedDraft): Promise<void> {
    return new Promise((resolve) => {
      if (!this.#index.get(draft.space, draft.key)) this.#replace(undefined, draft, 0);
      this.#saver.sync(resolve);
    });
  }

  /** Calls the listener for each local or remote change, but not when a record is dropped. Returns a function that stops the calls. */
  watch(space: string, listener: SharedListener): () => void {
    const listeners = this.#listeners.get(space) ?? new Set();
    this.#listeners.set(space, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  replicateWith(events: MapEvents): void {
    this.#events = events;
  }

  rowOf(held: Held): SharedRow {
    return toRow(held.record, this.#lifetimes.lifeOf(held));
  }

  /** Takes a peer's records. Returns those that changed the map. */
  merge(rows: readonly SharedRow[]): Held[] {
    return rows.flatMap((row) => this.#mergeOne(fromRow(row), row[7]) ?? []);
  }

  /** Drops the records whose lives are over. It costs nothing if there are none. */
  dropEnded(): void {
    const now = this.#lifetimes.now();
    if (now < this.#firstDeadline) return;
    this.#firstDeadline = Number.POSITIVE_INFINITY;
    for (const held of this.#index.all()) {
      if (held.deadline !== null && held.deadline <= now) this.#endLife(held);
      if (this.#index.isCurrent(held)) this.#noteDeadline(held);
    }
  }

  /** Call it every hour or so. The map runs no timer while nothing changes. */
  tidy(): void {
    this.dropEnded();
    if (this.#firstDeadline < Number.POSITIVE_INFINITY) this.#saver.saveClock();
  }

  close(): void {
    this.tidy();
    this.#saver.close();
  }

  #replace(before: Held | undefined, draft: SharedDraft, time = this.clock.now()): void {
    const { space, key, owner, value, final } = draft;
    // A write beats the record that it replaces, whatever either writer's clock said.
    const version = Math.max(time, (before?.record.version ?? 0) + 1);
    const record = { space, key, owner, value, expires: expiryOf(draft, before?.record), final, version };
    checkShape(record);
    checkCaps(this.#index, record, this.caps, this.clock.now());
    const deadline = this.#lifetimes.deadlineAfter(this.#lifetimes.lifeOfNew(record, before));
    const essential = isEssential(record);
    if (!essential) this.#saver.saveNow({ record, deadline });
    const held = this.#put(record, deadline);
    this.#events?.written(held);
    try {
      if (essential) this.#saveInForce(held);
    } finally {
      this.#notify(record);
    }
  }

  #saveInForce(held: Held): void {
    try {
      this.#saver.saveNow(held);
    } catch {
      this.#saver.saveSoon(held);
      throw new ChatError(
        "storage",
        "The change is in force and is being sent to the other nodes, but this node's disk is full or failing and could not save it. The daemon keeps trying. If it restarts first, the change is lost unless another node has it.",
        { inForce: true },
      );
    }
  }

  #mergeOne(record: SharedRecord, lifeMs: number | null): Held | null {
    const before = this.#index.get(record.space, record.key);
    if (before?.record.version === record.version && before.hash === hashOf(record)) return null;
    if (before && !beats(record, before.record)) {
      this.#setLife(before, outlive(this.#lifetimes.lifeOf(before), lifeMs));
      return null;
    }
    if (!hasRoomForPeer(this.#index, record, this.caps)) {
      this.#overflowed = true;
      return null;
    }
    const life = before ? outlive(lifeMs, this.#lifetimes.lifeOf(before)) : lifeMs;
    const held = this.#put(record, this.#lifetimes.deadlineAfter(life));
    this.#saver.saveSoon(held);
    this.#notify(record);
    return held;
  }

  #endLife(held: Held): void {
    const extensionMs = this.#lifetimes.extensionOf(held.record);
    if (extensionMs > 0) return void this.#setLife(held, extensionMs);
    this.#index.remove(held);
    this.#saver.dropSoon(held.record);
    if (this.#index.bytes < this.caps.sharedBytes) this.#overflowed = false;
    this.#events?.dropped();
  }

  #setLife(held: Held, lifeMs: number | null): void {
    const deadline = this.#lifetimes.deadlineAfter(lifeMs);
    if (deadline === held.deadline) return;
    held.deadline = deadline;
    this.#saver.saveSoon(held);
  }

  #put(record: SharedRecord, deadline: number | null): Held {
    const held = this.#index.put(record, deadline);
    this.#noteDeadline(held);
    return held;
  }

  #noteDeadline({ deadline }: Held): void {
    if (deadline !== null) this.#firstDeadline = Math.min(this.#firstDeadline, deadline);
  }

  #notify(record: SharedRecord): void {
    for (const listener of this.#listeners.get(record.space) ?? []) listener(record);
  }
}

/** A final record expires no sooner than the value that it replaces. */
function expiryOf({ final, expires }: SharedDraft, before: SharedRecord | undefined): number | null {
  if (!final || !before || before.value === null) return expires;
  return expires === null || before.expires === null ? null : Math.max(expires, before.expires);
}
