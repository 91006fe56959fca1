import { z } from "zod";
import { limits } from "../../limits.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedRecord } from "../shared-state/shared-map.js";
import type { ChangeBudget, UserRecords } from "./user-records.js";

const idsSchema = z.array(z.string());
const idsIn = (record: SharedRecord | undefined) => parseValue(idsSchema, record) ?? [];

/** The mentions that users have read one by one. Each node writes a record of its own, so none overwrites another's. */
export class SeenMentions {
  constructor(
    private readonly node: string,
    private readonly records: UserRecords,
    private readonly budget: ChangeBudget,
    private readonly keptMs: number,
  ) {}

  of(user: string): Set<string> {
    return new Set([...this.records.of(user).values()].flatMap(idsIn));
  }

  async add(user: string, ids: readonly string[]): Promise<void> {
    const known = this.of(user);
    const added = [...new Set(ids)].filter((id) => !known.has(id));
    if (added.length === 0) return;
    this.budget.take(user);
    const all = [...idsIn(this.records.get(user, this.node)), ...added].slice(-limits.seenMentions);
    await this.records.set(user, this.node, all, Date.now() + this.keptMs);
  }
}
