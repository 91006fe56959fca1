import { limits } from "../../limits.js";
import type { NodeRecord } from "../../protocol/wire/frames.js";
import type { Tables } from "./tables.js";

export type Addresses = Pick<NodeRecord, "tcp" | "rdma">;

const noAddresses: Addresses = { tcp: [], rdma: [] };

/** Remembers every node and the addresses that it announced, so that it can be named and dialled after a restart. */
export class KnownNodes {
  readonly #known: Map<string, Addresses>;
  readonly #unsaved = new Set<string>();
  readonly #put;

  constructor(
    { db }: Pick<Tables, "db">,
    _settings: { retainMs: number },
    private readonly onChanged: () => void,
  ) {
    const rows = db
      .prepare<[], [string, string | null]>(
        "SELECT DISTINCT origin, NULL FROM logs UNION ALL SELECT name, addresses FROM nodes",
      )
      .raw()
      .all();
    this.#known = new Map(
      rows.map(([name, json]) => [name, json ? (JSON.parse(json) as Addresses) : noAddresses]),
    );
    this.#put = db.prepare("REPLACE INTO nodes (name, addresses) VALUES (?, ?)");
  }

  get names(): string[] {
    return [...this.#known.keys()];
  }

  has(name: string): boolean {
    return this.#known.has(name);
  }

  addressesOf(name: string): Addresses {
    return this.#known.get(name) ?? noAddresses;
  }

  /** Returns whether anything changed. */
  learn(name: string, change: Partial<Addresses>): boolean {
    const before = this.#known.get(name);
    const addresses = { ...(before ?? noAddresses), ...change };
    if (JSON.stringify(before) === JSON.stringify(addresses)) return false;
    if (!before && this.#known.size >= limits.nodes) return false;
    this.#known.set(name, addresses);
    this.#unsaved.add(name);
    this.onChanged();
    return true;
  }

  save(): void {
    for (const name of this.#unsaved) this.#put.run(name, JSON.stringify(this.#known.get(name)));
    this.#unsaved.clear();
  }
}
