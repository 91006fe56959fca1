import type { Batch, Segment } from "../src/daemon/replication/environment.js";
import { type Entry, entryBytes } from "../src/protocol/model/entry.js";
import { formatMessageId } from "../src/protocol/model/ids.js";
import type { Frame } from "../src/protocol/wire/frames.js";
import { toRow } from "../src/protocol/wire/rows.js";
import { DiskFull } from "./disk.js";
import type { End } from "./link.js";
import type { SimNode } from "./node.js";
import type { World } from "./world.js";

export class BrokenPromise extends Error {}

export function promise(kept: unknown, name: string, detail: () => string): asserts kept {
  if (!kept) throw new BrokenPromise(`${name}: ${detail()}`);
}

/** What truly became of one message. */
export interface Fate {
  id: string;
  log: Segment["log"];
  seq: number;
  entry: Entry;
  /** Of its origin's disk, when it was written. */
  era: number;
  accepted: boolean;
  /** Every durable copy was on a disk that has been replaced. */
  destroyed: boolean;
  durableOn: Set<SimNode>;
  skippedBy: Set<SimNode>;
  timesSent: number;
}

interface Wire {
  /** The heads that came over it, each with the receiver's turn at the time. */
  told: Map<string, { head: number; turn: number }>;
  unreadBytes: number;
}

export const largestTextBytes = 6000;

/** Sees every write and every frame, and checks the promises that must hold at each moment. */
export class Witness {
  readonly fates = new Map<string, Fate>();
  /** For each origin and audience: its logs in the order that they were opened, each as its messages. */
  readonly #feeds = new Map<string, Fate[][]>();
  readonly #wires = new WeakMap<End, Wire>();

  constructor(private readonly world: World) {}

  fate(log: string, seq: number): Fate {
    const id = formatMessageId(log, seq);
    const fate = this.fates.get(id);
    promise(fate, "whole", () => `nobody sent ${id}`);
    return fate;
  }

  beforeCommit(node: SimNode, { segments, skips }: Batch): void {
    const heads = new Map<string, number>();
    const headOf = (log: string) => heads.get(log) ?? node.disk.headOf(log);
    const skipFrom = (log: string) => {
      const skip = skips.find(
        ({ log: { id }, through, missed }) => id === log && through - missed === headOf(log),
      );
      if (!skip) return;
      for (let seq = headOf(log) + 1; seq <= skip.through; seq++) this.#checkSkip(node, this.fate(log, seq));
      heads.set(log, skip.through);
      skipFrom(log);
    };
    for (const { log } of skips) skipFrom(log.id);
    for (const { log, seq, entries } of segments) {
      this.world.note(
        () => `${node.name} commits ${log.origin}'s ${log.id} ${seq}..${seq + entries.length - 1}`,
      );
      promise(
        seq === headOf(log.id) + 1,
        "once",
        () => `${node.name} has ${log.id} to ${headOf(log.id)}, and adds ${seq}`,
      );
      promise(
        [null, node.name].includes(log.dest) || log.origin === node.name,
        "private",
        () => `${node.name} stores ${log.id}`,
      );
      for (const [index, entry] of entries.entries()) this.#checkEntry(node, log, seq + index, entry);
      this.#checkOrder(node, this.fate(log.id, seq), headOf);
      heads.set(log.id, seq + entries.length - 1);
      skipFrom(log.id);
    }
    for (const { log, through } of skips) {
      promise(headOf(log.id) >= through, "gaps", () => `${node.name} miscounts a gap in ${log.id}`);
    }
  }

  /** The core takes any throw from the store for a refused write, a broken promise too. */
  onCommitFailed(error: unknown): void {
    if (!(error instanceof DiskFull)) throw error;
  }

  onDurable(node: SimNode, { segments }: Batch): void {
    for (const { log, seq, entries } of segments) {
      for (const index of entries.keys()) this.fate(log.id, seq + index).durableOn.add(node);
    }
  }

  onDiskReplaced(): void {
    for (const fate of this.fates.values()) {
      const holds = (node: SimNode) => fate.durableOn.has(node) && node.disk.headOf(fate.log.id) >= fate.seq;
      // A node that lost its copy and has been given it again may not have synced that one yet.
      const safe = (node: SimNode) =>
        holds(node) && (node.era === 0 || node.disk.synced === node.disk.journal.length);
      if (!this.world.nodes.some(safe)) fate.destroyed = true;
    }
  }

  onSent(end: End, frame: Frame): void {
    if (frame.t !== "entries") return;
    for (const index of frame.entries.keys()) this.fate(frame.log, frame.seq + index).timesSent++;
    const wire = this.#wire(end.far);
    wire.unreadBytes += bytesOf(frame.entries);
    const { liveWindowBytes, bulkWindowBytes } = this.world.tuning;
    const most = liveWindowBytes + bulkWindowBytes + largestTextBytes;
    promise(
      wire.unreadBytes <= most,
      "bounded",
      () => `${end.node.name} holds ${wire.unreadBytes} bytes for ${end.peer.name}`,
    );
  }

  onReceived(end: End, frame: Frame): void {
    this.world.note(() => `${end.peer.name} > ${end.node.name} ${describe(frame)}`);
    const wire = this.#wire(end);
    if (frame.t === "entries") wire.unreadBytes -= bytesOf(frame.entries);
    if (frame.t !== "heads") return;
    const { turn } = end.node.process;
    for (const { id, head } of frame.logs) wire.told.set(id, { head, turn });
    for (const [id, head] of frame.known) wire.told.set(id, { head, turn });
  }

  #wire(end: End): Wire {
    const wire = this.#wires.get(end) ?? { told: new Map(), unreadBytes: 0 };
    this.#wires.set(end, wire);
    return wire;
  }

  #checkEntry(node: SimNode, log: Segment["log"], seq: number, entry: Entry): void {
    const id = formatMessageId(log.id, seq);
    if (log.origin === node.name && !this.fates.has(id)) this.#record(node, log, seq, entry);
    const sent = toRow(this.fate(log.id, seq).entry);
    promise(
      toRow(entry).every((field, at) => field === sent[at]),
      "whole",
      () => `${node.name} has another ${id}`,
    );
  }

  #record(node: SimNode, { id, origin, dest, born }: Segment["log"], seq: number, entry: Entry): void {
    const fate: Fate = {
      id: formatMessageId(id, seq),
      log: { id, origin, dest, born },
      seq,
      entry,
      era: node.era,
      accepted: false,
      destroyed: false,
      durableOn: new Set(),
      skippedBy: new Set(),
      timesSent: 0,
    };
    promise(
      entry.stamp > node.disk.highestStamp,
      "replies",
      () => `${fate.id} sorts above what ${origin} has shown`,
    );
    this.fates.set(fate.id, fate);
    const logs = this.#feeds.get(`${origin} ${dest}`) ?? [];
    this.#feeds.set(`${origin} ${dest}`, logs);
    if (seq === 1) logs.push([]);
    logs.at(-1)?.push(fate);
  }

  /** A sender whose disk was replaced cannot know what it said before, so only one era's logs are compared. */
  #checkOrder(node: SimNode, fate: Fate, headOf: (log: string) => number): void {
    for (const earlier of this.#feeds.get(`${fate.log.origin} ${fate.log.dest}`) ?? []) {
      if (earlier[0]?.log.id === fate.log.id) return;
      const last = earlier.findLast(({ accepted }) => accepted);
      if (last?.era !== fate.era) continue;
      promise(
        headOf(last.log.id) >= last.seq,
        "order",
        () => `${node.name} gets ${fate.id} before ${last.id}`,
      );
    }
  }

  #checkSkip(node: SimNode, fate: Fate): void {
    this.world.note(() => `${node.name} skips ${fate.id}`);
    fate.skippedBy.add(node);
    for (const end of node.links.values()) {
      const told = this.#wire(end).told.get(fate.log.id);
      // A skip is decided in one turn and written in the next.
      const offered = told && told.head >= fate.seq && told.turn < node.process.turn - 1;
      const fillable = offered && !end.link.broken && end.peer.disk.entry(fate.log.id, fate.seq);
      promise(!fillable, "gaps", () => `${node.name} skips ${fate.id}, which ${end.peer.name} has`);
    }
  }
}

function bytesOf(entries: readonly Entry[]): number {
  return entries.reduce((sum, entry) => sum + entryBytes(entry), 0);
}

function describe(frame: Frame): string {
  return JSON.stringify(frame.t === "entries" ? { ...frame, entries: frame.entries.length } : frame);
}
