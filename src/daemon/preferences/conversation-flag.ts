import { codeOf } from "../../errors.js";
import { generalRoom } from "../../protocol/model/names.js";
import type { ReadMarker, ReadMarkers } from "../store/read-markers.js";
import type { ChangeBudget, UserRecords } from "./user-records.js";

export type FlagName = "joined" | "muted";

/** Until a user says otherwise, they have joined #general, their groups and their direct conversations. */
export function defaultOf(flag: FlagName, target: string): boolean {
  return flag === "joined" && (!target.startsWith("#") || target === generalRoom);
}

/**
 * Which conversations users have joined, or have muted. The shared map holds that, and this node's store holds what the
 * map has no room for. In the map, 1 is true and 0 is false. A removal is false too, and frees the user's record.
 */
export class ConversationFlag {
  constructor(
    private readonly flag: FlagName,
    private readonly records: UserRecords,
    private readonly budget: ChangeBudget,
    private readonly local: ReadMarkers,
  ) {}

  /** Returns the conversations for which the user has set the flag either way. `markers` are the user's in this store. */
  of(user: string, markers: Iterable<ReadMarker>): Map<string, boolean> {
    const values = new Map<string, boolean>();
    for (const marker of markers)
      if (marker[this.flag] !== null) values.set(marker.target, marker[this.flag] === 1);
    for (const [target, { value }] of this.records.of(user)) values.set(target, value === "1");
    return values;
  }

  /** Returns false if a limit keeps the change on this node. */
  set(user: string, target: string, value: boolean): boolean {
    const record = this.records.get(user, target);
    try {
      if (!record || (record.value === "1") !== value) {
        this.budget.take(user);
        void this.records.set(user, target, this.#encode(target, value));
      }
    } catch (error) {
      if (record || codeOf(error) !== "limit") throw error;
      this.local.set(user, { target, read: null, joined: null, muted: null, [this.flag]: Number(value) });
      return false;
    }
    if ((this.local.find(user, target)?.[this.flag] ?? null) !== null)
      this.local.clearFlag(user, target, this.flag);
    return true;
  }

  /** Moves a flag from this store to the map. It may be years old, so it gives way to any choice that the map holds. */
  async carryOver(user: string, target: string): Promise<void> {
    const value = this.local.find(user, target)?.[this.flag] ?? null;
    if (value === null) return;
    const encoded = this.#encode(target, value === 1);
    // If the user had joined a room on one node and left it on another, it stays joined.
    if (encoded !== null) await this.records.seed(user, target, encoded);
    this.local.clearFlag(user, target, this.flag);
  }

  #encode(target: string, value: boolean): number | null {
    return value || defaultOf(this.flag, target) ? Number(value) : null;
  }
}
