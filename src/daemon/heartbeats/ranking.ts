// The order in which nodes take over from each other. Every node computes it alike.
import { createHash } from "node:crypto";
import type { Beat } from "./records.js";

/** How many linked nodes a call names as its watchers. */
const namedWatchers = 3;

/** Sorts nodes by a hash of their names, so that the nodes of one rack, which fail together, do not follow each other. */
export class Ranking {
  readonly #hashes = new Map<string, string>();

  constructor(private readonly node: string) {}

  /** Returns the watchers for a call that this node takes. */
  watchersAmong(linked: readonly string[]): string[] {
    return [this.node, ...linked.toSorted((a, b) => this.#compare(a, b)).slice(0, namedWatchers)];
  }

  /** How many of the nodes come before this one, for a call that names none of them. */
  placeAmong(known: readonly string[]): number {
    return known.filter((node) => this.#compare(node, this.node) < 0).length;
  }

  /** Of two alerts for one streak, whether the other node's is the one to keep. The watchers may have changed since. */
  yieldsTo(other: string): boolean {
    return this.#compare(other, this.node) < 0;
  }

  /** Whether the other node should report the call before this one does. */
  comesAfter(other: string, { watchers }: Pick<Beat, "watchers">): boolean {
    const [own, its] = [watchers.indexOf(this.node), watchers.indexOf(other)];
    if (own < 0) return its >= 0 || this.yieldsTo(other);
    return its >= 0 && its < own;
  }

  #compare(one: string, other: string): number {
    const [first, second] = [this.#hashOf(one), this.#hashOf(other)];
    return Number(first > second) - Number(first < second);
  }

  #hashOf(node: string): string {
    const hash = this.#hashes.get(node) ?? createHash("sha256").update(node).digest("base64");
    this.#hashes.set(node, hash);
    return hash;
  }
}
