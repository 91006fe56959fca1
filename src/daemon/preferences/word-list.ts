import { z } from "zod";
import { ChatError } from "../../errors.js";
import { parseValue } from "../shared-state/record-value.js";
import type { ChangeBudget, UserRecords } from "./user-records.js";

interface ListRules {
  /** What the words are called in an error. */
  plural: string;
  limit: number;
  /** Words with the same key are the same word. */
  keyOf(word: string): string;
}

const wordSchema = z.string().min(1);

/** A list that each user keeps. Each word is a record of its own, so changes that are made on two nodes both hold. */
export class WordList {
  constructor(
    private readonly records: UserRecords,
    private readonly budget: ChangeBudget,
    private readonly rules: ListRules,
  ) {}

  of(user: string): string[] {
    return [...this.records.of(user)]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([, record]) => parseValue(wordSchema, record) ?? []);
  }

  async change(user: string, add: readonly string[], remove: readonly string[]): Promise<string[]> {
    const { plural, limit, keyOf } = this.rules;
    const before = new Map(this.of(user).map((word) => [keyOf(word), word]));
    const after = new Map(before);
    for (const word of remove) after.delete(keyOf(word));
    for (const word of add) if (!after.has(keyOf(word))) after.set(keyOf(word), word);
    if (after.size > Math.max(limit, before.size))
      throw new ChatError("limit", `You may have at most ${limit} ${plural}. Remove some first.`);
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
      (key) => before.get(key) !== after.get(key),
    );
    this.budget.take(user, changed.length);
    await Promise.all(changed.map((key) => this.records.set(user, key, after.get(key) ?? null)));
    return this.of(user);
  }
}
