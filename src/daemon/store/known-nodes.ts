import { limits } from "../../limits.js";
import type { NodeRecord } from "../../protocol/wire/frames.js";
import { longestUnseen, renewalMs } from "../replication/directory.js";
import type { Tables } from "./tables.js";

export type Addresses = Pick<NodeRecord, "tcp" | "rdma">;

/** The running daemon's view of the cluster. */
export interface Sightings {
  /** Returns 0 for a linked node, and null if no peer has spoken of the node since the daemon started. */
  unseenMs(node: string): number | null;
  forgotten(node: string): void;
}

interface KnownNode {
  addresses: Addresses;
  /** When the node was last known to be there, by the store's clock. */
  seen: number;
}

const noAddresses: Addresses = { tcp: [], rdma: [] };
/** A quiet node behind a hub is heard of only once in `renewalMs`, and must stay a target however short `retain` is. */
const minListenerKeptMs = 7 * renewalMs;

/** Remembers every node and the addresses that it announced, so that it can be named and dialled after a restart. */
export class KnownNodes {
  readonly #known = new Map<string, KnownNode>();
  readonly #unsaved = new Set<string>();
  #sightings: Sightings = { unseenMs: () => null, forgotten: () => {} };
  readonly #clock: Tables["clock"];
  readonly #sql;

  constructor(
    { db, clock, logs }: Pick<Tables, "db" | "clock" | "logs">,
    private readonly settings: { retainMs: number },
    private readonly onChanged: () => void,
  ) {
    this.#clock = clock;
    this.#sql = {
      put: db.prepare("REPLACE INTO nodes (name, addresses, seen) VALUES (?, ?, ?)"),
      remove: db.prepare("DELETE FROM nodes WHERE name = ?"),
    };
    for (const name of logs.origins()) this.#known.set(name, { addresses: noAddresses, seen: 0 });
    const rows = db.prepare<[], [string, string, number]>("SELECT name, addresses, seen FROM nodes").raw();
    for (const [name, json, seen] of rows.all()) {
      // Format 1 did not record when a node was seen, so its time starts with the upgrade.
      if (seen === 0) this.#unsaved.add(name);
      this.#known.set(name, { addresses: JSON.parse(json) as Addresses, seen: seen || clock.now() });
    }
  }

  get names(): string[] {
    return [...this.#known.keys()];
  }

  has(name: string): boolean {
    return this.#known.has(name);
  }

  addressesOf(name: string): Addresses {
    return this.#known.get(name)?.addresses ?? noAddresses;
  }

  follow(sightings: Sightings): void {
    this.#sightings = sightings;
  }

  /** Returns whether anything changed. At the limit, the nodes that have been unseen for longest make room. */
  learn(name: string, change: Partial<Addresses>): boolean {
    const before = this.#known.get(name)?.addresses;
    const addresses = { ...(before ?? noAddresses), ...change };
    if (JSON.stringify(before) === JSON.stringify(addresses)) return false;
    if (!before && this.#known.size >= limits.nodes) {
      for (const node of longestUnseen(this.#known.keys(), (node) => this.#unseenMs(node)))
        this.#forget(node);
    }
    this.#known.set(name, { addresses, seen: this.#clock.now() });
    this.#unsaved.add(name);
    this.onChanged();
    return true;
  }

  /** Forgets the nodes that have been gone for `retain`, except those in `keep`, and notes when the others were seen. */
  retire(keep: ReadonlySet<string>): void {
    const { retainMs } = this.settings;
    const now = this.#clock.now();
    for (const [name, known] of this.#known) {
      const { tcp, rdma } = known.addresses;
      const keptMs = tcp.length + rdma.length > 0 ? Math.max(retainMs, minListenerKeptMs) : retainMs;
      const unseenMs = this.#unseenMs(name);
      if (unseenMs >= keptMs && !keep.has(name)) this.#forget(name);
      // The saved time may lag a little, so that an idle node rarely writes.
      else if (now - unseenMs - known.seen > keptMs / 4) {
        known.seen = now - unseenMs;
        this.#unsaved.add(name);
      }
    }
    if (this.#unsaved.size > 0) this.onChanged();
  }

  /** Removes a name at once, even if the node still has logs here. */
  drop(name: string): void {
    if (!this.#known.delete(name)) return;
    this.#unsaved.add(name);
    this.onChanged();
  }

  save(): void {
    for (const name of this.#unsaved) {
      const known = this.#known.get(name);
      if (known) this.#sql.put.run(name, JSON.stringify(known.addresses), known.seen);
      else this.#sql.remove.run(name);
    }
    this.#unsaved.clear();
  }

  #unseenMs(name: string): number {
    return (
      this.#sightings.unseenMs(name) ?? Math.max(1, this.#clock.now() - (this.#known.get(name)?.seen ?? 0))
    );
  }

  #forget(name: string): void {
    this.#known.delete(name);
    this.#unsaved.add(name);
    this.#sightings.forgotten(name);
  }
}
