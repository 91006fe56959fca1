import assert from "node:assert/strict";
import { groupOf, isGroupTarget } from "../../../protocol/model/names.js";
import { damagedRow } from "../database/damage.js";
import type { Db } from "../database/schema.js";

interface AudienceRow {
  readonly id: number;
  readonly to: string;
  /** The sender, or "" for a room, where the sender makes no difference to who may read. */
  readonly from: string;
  /** For a group, whether the origin checked membership. One sender's checked and unchecked entries have different readers. */
  readonly checked: boolean;
  /** The account that first wrote to this audience. */
  readonly creator: string;
  entries: number;
  /** The number of original messages that are not erased. */
  messages: number;
  /** The time of the original message that arrived last. */
  lastTime: number | null;
  /** The position of that message. */
  lastPosition: number;
  /** The position of the last entry that was pruned. */
  prunedThrough: number;
  /** When that entry was pruned, by the store's clock. */
  prunedAt: number;
}

/** A target and a sender. Who may read is decided once for all the entries of an audience. */
export type Audience = Readonly<AudienceRow>;

function keyOf(to: string, from: string, checked: boolean): string {
  return to.startsWith("#") ? to : `${checked ? "+" : "-"}${from}\0${to}`;
}

/** Keeps every audience in memory. Their counts reach the `threads` table only when `save` is called. */
export class Audiences {
  readonly #byKey = new Map<string, AudienceRow>();
  readonly #byId = new Map<number, AudienceRow>();
  readonly #countByCreator = new Map<string, number>();
  readonly #unsaved = new Set<Audience>();
  /** How many checked audiences each group has. */
  readonly #countByGroup = new Map<string, number>();
  #messages = 0;
  readonly #sql;

  constructor(db: Db) {
    this.#sql = {
      all: db.prepare<[], Omit<AudienceRow, "checked"> & { checked: number | null }>(
        `SELECT id, target AS "to", sender AS "from", checked, creator, entries, messages, last_time AS lastTime,
          newest AS lastPosition, pruned AS prunedThrough, pruned_at AS prunedAt FROM threads`,
      ),
      add: db.prepare("INSERT INTO threads (target, sender, creator, checked) VALUES (?, ?, ?, ?)"),
      save: db.prepare(
        `UPDATE threads SET entries = @entries, messages = @messages, last_time = @lastTime,
          newest = @lastPosition, pruned = @prunedThrough, pruned_at = @prunedAt WHERE id = @id`,
      ),
      remove: db.prepare("DELETE FROM threads WHERE id = ?"),
    };
  }

  get all(): Audience[] {
    return [...this.#byId.values()];
  }

  /** The groups that have a conversation. */
  get groups(): string[] {
    return [...this.#countByGroup.keys()];
  }

  /** The number of original messages that are not erased, leaving out those for groups. */
  get messages(): number {
    return this.#messages;
  }

  load(): void {
    const rows = this.#sql.all.all().map((row) => ({ ...row, checked: row.checked === 1 }));
    for (const cache of [this.#byKey, this.#byId, this.#countByCreator, this.#countByGroup, this.#unsaved])
      cache.clear();
    for (const row of rows) this.#remember(row);
    this.#messages = rows.reduce((sum, { to, messages }) => sum + (isGroupTarget(to) ? 0 : messages), 0);
  }

  get(id: number): Audience {
    const audience = this.#byId.get(id);
    if (!audience) throw damagedRow();
    return audience;
  }

  find(to: string, from: string, checked = false): Audience | undefined {
    return this.#byKey.get(keyOf(to, from, checked));
  }

  hasGroup(group: string): boolean {
    return this.#countByGroup.has(group);
  }

  countCreatedBy(account: string): number {
    return this.#countByCreator.get(account) ?? 0;
  }

  add(to: string, sender: string, creator: string, checked = false): Audience {
    assert(!this.find(to, sender, checked), "An audience must be added only once.");
    const from = to.startsWith("#") ? "" : sender;
    const id = Number(this.#sql.add.run(to, from, creator, Number(checked)).lastInsertRowid);
    const counts = {
      entries: 0,
      messages: 0,
      lastTime: null,
      lastPosition: 0,
      prunedThrough: 0,
      prunedAt: 0,
    };
    const row = { id, to, from, checked, creator, ...counts };
    this.#remember(row);
    return row;
  }

  onEntryAdded(audience: Audience): void {
    this.#modify(audience).entries++;
  }

  onOriginalAdded(audience: Audience, position: number, time: number, erased: boolean): void {
    const row = this.#modify(audience);
    row.entries++;
    if (!erased) {
      row.messages++;
      if (!isGroupTarget(row.to)) this.#messages++;
    }
    row.lastTime = time;
    row.lastPosition = position;
  }

  /** Called when an original message that was not erased yet is erased or pruned. */
  onMessageRemoved(audience: Audience): void {
    this.#modify(audience).messages--;
    if (!isGroupTarget(audience.to)) this.#messages--;
  }

  onEntryRemoved(audience: Audience): void {
    this.#modify(audience).entries--;
  }

  onPruned(audience: Audience, position: number, now: number): void {
    const row = this.#modify(audience);
    row.prunedThrough = position;
    row.prunedAt = now;
  }

  remove(audience: Audience): void {
    assert(audience.entries <= 0, "An audience must not be removed while it has entries.");
    this.#sql.remove.run(audience.id);
    this.#byKey.delete(keyOf(audience.to, audience.from, audience.checked));
    this.#countGroup(audience, -1);
    this.#byId.delete(audience.id);
    this.#unsaved.delete(audience);
    this.#countByCreator.set(audience.creator, this.countCreatedBy(audience.creator) - 1);
  }

  save(): void {
    for (const audience of this.#unsaved) this.#sql.save.run(audience);
    this.#unsaved.clear();
  }

  #modify(audience: Audience): AudienceRow {
    this.#unsaved.add(audience);
    return audience;
  }

  #countGroup({ to, checked }: Audience, change: 1 | -1): void {
    const group = checked ? groupOf(to) : null;
    if (group === null) return;
    const count = (this.#countByGroup.get(group) ?? 0) + change;
    if (count > 0) this.#countByGroup.set(group, count);
    else this.#countByGroup.delete(group);
  }

  #remember(row: AudienceRow): void {
    this.#byKey.set(keyOf(row.to, row.from, row.checked), row);
    this.#countGroup(row, 1);
    this.#byId.set(row.id, row);
    this.#countByCreator.set(row.creator, this.countCreatedBy(row.creator) + 1);
  }
}
