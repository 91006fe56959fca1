import { limits } from "../../limits.js";
import type { Person } from "../../protocol/api/results.js";
import type { NodeRecord } from "../../protocol/wire/frames.js";
import type { Cancel, Clock } from "./environment.js";
import type { Neighbour, Neighbours } from "./neighbour.js";

export type Announcement = Pick<NodeRecord, "tcp" | "rdma" | "people">;

export interface DirectoryEvents {
  /** A node's record is new or has changed. */
  nodeUpdated(record: NodeRecord): void;
  peopleChanged(): void;
}

interface Heard {
  record: NodeRecord;
  /** When its node made it, by this node's steady clock. */
  madeAt: number;
  /** Its people count as present. */
  fresh: boolean;
}

const gossipDelayMs = 100;
/** Only a node with people present repeats itself, so an idle cluster is silent. */
const refreshMs = 30_000;
const expiryMs = 3 * refreshMs;
const recordsPerFrame = 128;
/** A restart with a slower clock outbids its former self once. Only a live namesake answers back. */
const roundsForNamesake = 2;
const namesakeMs = 300_000;

/** Two starts of a node can reach one version, and all nodes must then prefer the same record. */
function compare(one: NodeRecord, other: NodeRecord): number {
  return one.version - other.version || Number(one.start > other.start) - Number(one.start < other.start);
}

/** Gossips each node's addresses and who is present on it. The highest version of a record wins. */
export class Directory {
  readonly #heard = new Map<string, Heard>();
  /** Records to pass on, with the neighbours that have them already. */
  #pending = new Map<string, Neighbour[]>();
  #own: NodeRecord;
  #refreshTimer: Cancel | null = null;
  #expiryTimer: Cancel | null = null;
  #rivalry = { rounds: 0, at: 0 };

  constructor(
    node: string,
    start: string,
    private readonly neighbours: Neighbours,
    private readonly clock: Clock,
    private readonly events: DirectoryEvents,
  ) {
    this.#own = { node, start, version: 0, tcp: [], rdma: [], people: [], ageMs: 0 };
    this.#publish(0);
  }

  /** Another live node goes by this one's name. */
  get hasDuplicateName(): boolean {
    return this.#rivalry.rounds >= roundsForNamesake && this.clock.elapsed() - this.#rivalry.at < namesakeMs;
  }

  get people(): Person[] {
    return [...this.#heard.values()]
      .filter(({ fresh }) => fresh)
      .flatMap(({ record }) => record.people.map((user) => ({ user, node: record.node })));
  }

  announce(change: Partial<Announcement>): void {
    const next = { ...this.#own, ...change };
    if (JSON.stringify(next) === JSON.stringify(this.#own)) return;
    this.#own = next;
    this.#publish(0);
    if (change.people) this.events.peopleChanged();
  }

  introduceTo(neighbour: Neighbour): void {
    this.#tell(neighbour, this.#aged(this.#heard.keys()));
  }

  onDown({ node }: Neighbour): void {
    const heard = this.#heard.get(node);
    if (!heard?.fresh) return;
    heard.fresh = false;
    if (heard.record.people.length > 0) this.events.peopleChanged();
  }

  onRecords(from: Neighbour, records: readonly NodeRecord[]): void {
    for (const record of records) {
      if (record.node === this.#own.node) {
        this.#defendName(record);
        continue;
      }
      const before = this.#heard.get(record.node);
      const newer = before ? compare(record, before.record) : 1;
      if (newer === 0) this.#pending.get(record.node)?.push(from);
      if (newer < 0 || (newer === 0 && record.node !== from.node)) continue;
      if (!before && this.#heard.size >= limits.nodes) continue;

      const fresh = record.ageMs < expiryMs;
      this.#heard.set(record.node, { record, madeAt: this.clock.elapsed() - record.ageMs, fresh });
      if (newer > 0) this.#gossip(record.node, [from]);
      this.events.nodeUpdated(record);
      const shown = before?.fresh ? before.record.people : [];
      if (String(shown) !== String(fresh ? record.people : [])) this.events.peopleChanged();
      if (fresh && record.people.length > 0) this.#watchExpiry();
    }
  }

  #defendName(rival: NodeRecord): void {
    if (rival.start === this.#own.start || rival.version < this.#own.version) return;
    const now = this.clock.elapsed();
    const rounds = now - this.#rivalry.at < namesakeMs ? this.#rivalry.rounds : 0;
    if (rounds > roundsForNamesake) return;
    if (rival.version <= this.#own.version + 1) this.#rivalry = { rounds: rounds + 1, at: now };
    this.#publish(rival.version, 0);
  }

  #publish(above: number, now = this.clock.now()): void {
    const record = { ...this.#own, version: Math.max(now, this.#own.version + 1, above + 1) };
    this.#own = record;
    this.#heard.set(record.node, { record, madeAt: this.clock.elapsed(), fresh: true });
    this.#gossip(record.node, []);
    this.#refreshTimer?.();
    this.#refreshTimer =
      record.people.length > 0 ? this.clock.after(refreshMs, () => this.#publish(0)) : null;
  }

  #watchExpiry(): void {
    this.#expiryTimer ??= this.clock.after(refreshMs, () => {
      this.#expiryTimer = null;
      for (const heard of this.#heard.values()) {
        if (!heard.fresh || heard.record.people.length === 0 || heard.record === this.#own) continue;
        heard.fresh = this.clock.elapsed() - heard.madeAt < expiryMs;
        if (heard.fresh) this.#watchExpiry();
        else this.events.peopleChanged();
      }
    });
  }

  #gossip(node: string, knowers: Neighbour[]): void {
    if (this.#pending.size === 0) this.clock.after(gossipDelayMs, () => this.#flush());
    this.#pending.set(node, knowers);
  }

  #flush(): void {
    const pending = this.#pending;
    this.#pending = new Map();
    const records = this.#aged(pending.keys());
    for (const neighbour of this.neighbours.values()) {
      const news = records.filter(({ node }) => !pending.get(node)?.includes(neighbour));
      this.#tell(neighbour, news);
    }
  }

  #aged(nodes: Iterable<string>): NodeRecord[] {
    const now = this.clock.elapsed();
    return [...nodes].flatMap((node) => {
      const heard = this.#heard.get(node);
      return heard
        ? { ...heard.record, ageMs: Math.max(heard.fresh ? 0 : expiryMs, Math.round(now - heard.madeAt)) }
        : [];
    });
  }

  #tell(neighbour: Neighbour, records: NodeRecord[]): void {
    for (let at = 0; at < records.length; at += recordsPerFrame) {
      neighbour.sink.send({ t: "nodes", records: records.slice(at, at + recordsPerFrame) });
    }
  }
}
