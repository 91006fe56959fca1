import type { Batch, Segment } from "../src/daemon/replication/environment.js";
import { type Entry, entryBytes } from "../src/protocol/model/entry.js";
import { formatMessageId } from "../src/protocol/model/ids.js";
import type { Frame } from "../src/protocol/wire/frames.js";
import { toRow } from "../src/protocol/wire/rows.js";
import type { SimCluster } from "./cluster.js";
import { DiskFullError } from "./disk.js";
import type { LinkEnd } from "./network.js";
import type { SimNode } from "./node.js";

export class CheckFailure extends Error {}

/** docs/simulator.md says what each check requires. */
type CheckName =
  | "durability"
  | "duplicates"
  | "pruning"
  | "integrity"
  | "order"
  | "causality"
  | "privacy"
  | "gaps"
  | "waits"
  | "flow-control"
  | "delivery"
  | "progress"
  | "efficiency"
  | "presence"
  | "idle"
  | "convergence"
  | "frozen-value"
  | "revocation"
  | "removal"
  | "quiet-link";

export function check(condition: unknown, name: CheckName, detail: () => string): asserts condition {
  if (!condition) throw new CheckFailure(`${name}: ${detail()}`);
}

/** What really happened to one message, whatever the nodes believe. */
export interface TrackedMessage {
  id: string;
  log: Segment["log"];
  seq: number;
  entry: Entry;
  /** The generation of its origin's disk when the message was written. */
  diskGeneration: number;
  accepted: boolean;
  /** Whether every durable copy was on a disk that has since been replaced. Such a message may be lost. */
  destroyed: boolean;
  durableOn: Set<SimNode>;
  skippedBy: Set<SimNode>;
  /** Whether some node has retired its log. A node that had never heard of the log may then not hear of it at all. */
  retired: boolean;
  /** Whether some node's copy has been damaged. While that node refills it, it passes on later logs first. */
  damaged: boolean;
  timesSent: number;
}

/** What has been sent to one end of a link. */
interface InboundState {
  /** The heads that the peer has announced, by log, each with the receiver's turn when it arrived. */
  announcedHeads: Map<string, { head: number; turn: number }>;
  unreadBytes: number;
}

export const maxTextBytes = 6000;

/** Sees every write and every frame, and checks the invariants that must hold at every moment. */
export class Checker {
  readonly messages = new Map<string, TrackedMessage>();
  /** Each feed's logs, in the order in which they were opened. A log is the list of its messages. */
  readonly #feeds = new Map<string, TrackedMessage[][]>();
  readonly #inboundStates = new WeakMap<LinkEnd, InboundState>();

  constructor(private readonly cluster: SimCluster) {}

  messageAt(log: string, seq: number): TrackedMessage {
    const id = formatMessageId(log, seq);
    const message = this.messages.get(id);
    check(message, "integrity", () => `Nobody sent ${id}.`);
    return message;
  }

  beforeCommit(node: SimNode, { segments, skips }: Batch): void {
    const heads = new Map<string, number>();
    const headOf = (log: string) => heads.get(log) ?? node.disk.headOf(log);
    const skipFrom = (log: string) => {
      const skip = skips.find(
        ({ log: { id }, through, missed }) => id === log && through - missed === headOf(log),
      );
      if (!skip) return;
      for (let seq = headOf(log) + 1; seq <= skip.through; seq++)
        this.#checkSkip(node, this.messageAt(log, seq));
      heads.set(log, node.disk.nextWanted(log, skip.through) - 1);
      skipFrom(log);
    };
    for (const { log, seq } of segments) this.#checkNotRetired(node, log.id, seq);
    for (const { log, through, missed } of skips) this.#checkNotRetired(node, log.id, through - missed + 1);
    for (const { log } of skips) skipFrom(log.id);
    for (const { log, seq, entries } of segments) {
      this.cluster.trace(
        () => `${node.name} commits ${log.origin}'s ${log.id} ${seq}..${seq + entries.length - 1}`,
      );
      check(
        seq === headOf(log.id) + 1,
        "duplicates",
        () => `${node.name} has log ${log.id} up to entry ${headOf(log.id)}, but appended entry ${seq}.`,
      );
      check(
        entries.every((_, index) => node.disk.nextWanted(log.id, seq + index - 1) === seq + index),
        "duplicates",
        () => `${node.name} refilled a hole in log ${log.id}, and went on over entries that it already had.`,
      );
      check(
        [null, node.name].includes(log.dest) || log.origin === node.name,
        "privacy",
        () => `${node.name} stored log ${log.id}, which is private to two other nodes.`,
      );
      for (const [index, entry] of entries.entries()) this.#checkEntry(node, log, seq + index, entry);
      this.#checkOrder(node, this.messageAt(log.id, seq), headOf);
      heads.set(log.id, node.disk.nextWanted(log.id, seq + entries.length - 1) - 1);
      skipFrom(log.id);
    }
    for (const { log, through } of skips) {
      check(headOf(log.id) >= through, "gaps", () => `${node.name} miscounted a gap in log ${log.id}.`);
    }
  }

  /** Replication treats any error from the store as a refused write, even a failed check. This throws such errors again. */
  onCommitFailed(error: unknown): void {
    if (!(error instanceof DiskFullError)) throw error;
  }

  onDurable(node: SimNode, { segments }: Batch): void {
    for (const { log, seq, entries } of segments) {
      for (const index of entries.keys()) this.messageAt(log.id, seq + index).durableOn.add(node);
    }
  }

  onRetired(log: string, head: number): void {
    for (let seq = 1; seq <= head; seq++) this.messageAt(log, seq).retired = true;
  }

  onDamaged(log: string, seq: number): void {
    this.messageAt(log, seq).damaged = true;
  }

  onDiskReplaced(): void {
    for (const message of this.messages.values()) {
      const holds = (node: SimNode) =>
        message.durableOn.has(node) && node.disk.headOf(message.log.id) >= message.seq;
      // A node that lost its copy and has been given it again may not have synced that one yet.
      const safe = (node: SimNode) =>
        holds(node) && (node.diskGeneration === 0 || node.disk.synced === node.disk.journal.length);
      if (!this.cluster.nodes.some(safe)) message.destroyed = true;
    }
  }

  onSent(end: LinkEnd, frame: Frame): void {
    if (frame.t !== "entries") return;
    for (const index of frame.entries.keys()) this.messageAt(frame.log, frame.seq + index).timesSent++;
    const inbound = this.#inbound(end.remote);
    inbound.unreadBytes += bytesOf(frame.entries);
    const { liveWindowBytes, bulkWindowBytes } = this.cluster.tuning;
    const max = liveWindowBytes + bulkWindowBytes + maxTextBytes;
    check(
      inbound.unreadBytes <= max,
      "flow-control",
      () =>
        `${end.node.name} has ${inbound.unreadBytes} bytes in flight to ${end.peer.name}, which is more than its windows allow.`,
    );
  }

  onReceived(end: LinkEnd, frame: Frame): void {
    this.cluster.trace(() => `${end.peer.name} > ${end.node.name} ${describe(frame)}`);
    const inbound = this.#inbound(end);
    if (frame.t === "entries") inbound.unreadBytes -= bytesOf(frame.entries);
    if (frame.t !== "heads") return;
    const { turn } = end.node.process;
    for (const { id, head } of frame.logs) inbound.announcedHeads.set(id, { head, turn });
    for (const [id, head] of frame.known) inbound.announcedHeads.set(id, { head, turn });
  }

  #inbound(end: LinkEnd): InboundState {
    const inbound = this.#inboundStates.get(end) ?? { announcedHeads: new Map(), unreadBytes: 0 };
    this.#inboundStates.set(end, inbound);
    return inbound;
  }

  #checkNotRetired(node: SimNode, log: string, seq: number): void {
    check(
      seq > (node.disk.tombstones.get(log)?.head ?? 0),
      "pruning",
      () =>
        `${node.name} had pruned ${formatMessageId(log, seq)} and retired its log, but stored or skipped it again.`,
    );
  }

  #checkEntry(node: SimNode, log: Segment["log"], seq: number, entry: Entry): void {
    const id = formatMessageId(log.id, seq);
    if (log.origin === node.name && !this.messages.has(id)) this.#record(node, log, seq, entry);
    const sent = toRow(this.messageAt(log.id, seq).entry);
    check(
      toRow(entry).every((field, at) => field === sent[at]),
      "integrity",
      () => `${node.name}'s copy of ${id} differs from the original.`,
    );
  }

  #record(node: SimNode, { id, origin, dest, born }: Segment["log"], seq: number, entry: Entry): void {
    const message: TrackedMessage = {
      id: formatMessageId(id, seq),
      log: { id, origin, dest, born },
      seq,
      entry,
      diskGeneration: node.diskGeneration,
      accepted: false,
      destroyed: false,
      durableOn: new Set(),
      skippedBy: new Set(),
      retired: false,
      damaged: false,
      timesSent: 0,
    };
    check(
      entry.stamp > node.disk.highestStamp,
      "causality",
      () => `${message.id} sorts before a message that ${origin} had already stored.`,
    );
    this.messages.set(message.id, message);
    const logs = this.#feeds.get(`${origin} ${dest}`) ?? [];
    this.#feeds.set(`${origin} ${dest}`, logs);
    if (seq === 1) logs.push([]);
    logs.at(-1)?.push(message);
  }

  /** A sender whose disk was replaced cannot know what it sent before, so only logs of one disk generation are compared. */
  #checkOrder(node: SimNode, message: TrackedMessage, headOf: (log: string) => number): void {
    for (const earlier of this.#feeds.get(`${message.log.origin} ${message.log.dest}`) ?? []) {
      if (earlier[0]?.log.id === message.log.id) return;
      const last = earlier.findLast(({ accepted }) => accepted);
      if (last?.diskGeneration !== message.diskGeneration) continue;
      if (earlier.some(({ retired, damaged }) => retired || damaged)) continue;
      check(
        headOf(last.log.id) >= last.seq,
        "order",
        () => `${node.name} received ${message.id} before ${last.id}, which was sent first.`,
      );
    }
  }

  #checkSkip(node: SimNode, message: TrackedMessage): void {
    this.cluster.trace(() => `${node.name} skips ${message.id}`);
    message.skippedBy.add(node);
    for (const end of node.links.values()) {
      const announced = this.#inbound(end).announcedHeads.get(message.log.id);
      // A skip is decided in one turn and written in the next, so a head that arrived in between does not count.
      const offered = announced && announced.head >= message.seq && announced.turn < node.process.turn - 1;
      const { disk } = end.peer;
      // A refilled entry outlives those that follow it, but is not on offer once they are pruned.
      const kept =
        disk.entry(message.log.id, message.seq) && message.seq > (disk.logs.get(message.log.id)?.floor ?? 0);
      const available = offered && !end.link.broken && kept;
      check(
        !available,
        "gaps",
        () => `${node.name} skipped ${message.id}, although ${end.peer.name} still has it.`,
      );
    }
  }
}

function bytesOf(entries: readonly Entry[]): number {
  return entries.reduce((sum, entry) => sum + entryBytes(entry), 0);
}

function describe(frame: Frame): string {
  return JSON.stringify(frame.t === "entries" ? { ...frame, entries: frame.entries.length } : frame);
}
