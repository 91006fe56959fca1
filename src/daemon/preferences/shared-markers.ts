import { z } from "zod";
import { codeOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatOrder, parseOrder } from "../../protocol/model/ids.js";
import { parseStoredTarget } from "../../protocol/model/names.js";
import type { Segment } from "../replication/environment.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedRecord } from "../shared-state/shared-map.js";
import type { Audience } from "../store/log/audiences.js";
import type { ReadMarker } from "../store/read-markers.js";
import type { LogMarks } from "../store/search/read-state.js";
import type { Store } from "../store/store.js";
import type { UserRecords } from "./user-records.js";

export interface MarkerServices {
  node: string;
  records: UserRecords;
  store: Pick<Store, "readMarkers" | "entries" | "searcher">;
  /** How long a marker is of use after it was last written. */
  keptMs: number;
  /** Returns the audiences that make up one of a user's conversations. */
  audiencesOf(user: string, target: string): Audience[];
  onFailed(error: unknown): void;
}

/** A user's markers are written in rounds, with this pause between them, and this many in each. */
const round = { pauseMs: 2000, markers: 100 };

const ordersSchema = z.array(z.string());

function marksIn(record: SharedRecord | undefined): [log: string, stamp: number][] {
  return (parseValue(ordersSchema, record) ?? []).map(parseOrder).map(({ log, stamp }) => [log, stamp]);
}

/** Adds marks to `to`, and returns whether that raised any. */
function raise(to: Map<string, number>, marks: Iterable<[string, number]>): boolean {
  let raised = false;
  for (const [log, stamp] of marks) {
    if (!(stamp > (to.get(log) ?? -1))) continue;
    to.set(log, stamp);
    raised = true;
  }
  return raised;
}

/**
 * Tells the other nodes what users have read here, and knows what they have read there. A shared marker holds the `order`
 * of the last message read in each log, so a late message, which is further on in its own log, stays unread. Each node
 * writes records of its own, and a reader adds them up, so reading on both sides of a partition loses nothing.
 */
export class SharedMarkers {
  /** For each user whose round is under way or pausing, the conversations that wait for the next. */
  readonly #waiting = new Map<string, Set<string>>();
  readonly #rounds = new Set<Promise<void>>();
  /** The highest mark that anyone has in each log. */
  readonly #highest = new Map<string, number>();
  #stopped = false;

  constructor(private readonly services: MarkerServices) {
    services.records.watch((record) => raise(this.#highest, marksIn(record)));
  }

  /** Returns what the user has read that their `local` markers may not show, by conversation. */
  of(user: string, local: ReadonlyMap<string, ReadMarker>): Map<string, LogMarks> {
    const byTarget = new Map<string, Map<string, number>>();
    for (const [name, record] of this.services.records.of(user)) {
      const [node, target = ""] = name.split(" ");
      // This node's own record adds something only if the store has been wiped since.
      if (record.value === null || (node === this.services.node && local.get(target)?.read)) continue;
      const marks = byTarget.get(target) ?? new Map<string, number>();
      raise(marks, marksIn(record));
      byTarget.set(target, marks);
    }
    return byTarget;
  }

  /** Whether somebody may have read these entries on another node, before they arrived here. */
  mayCover(segments: readonly Segment[]): boolean {
    return segments.some(({ log, entries }) => (entries[0]?.stamp ?? 0) <= (this.#highest.get(log.id) ?? -1));
  }

  /** Called when the user's marker in this store has moved. */
  share(user: string, target: string): void {
    // Messages for one node are stored only at their two ends, where the conversation has different names.
    const parsed = parseStoredTarget(target);
    if (!parsed || "node" in parsed) return;
    const waiting = this.#waiting.get(user);
    if (waiting) waiting.add(target);
    else this.#startRound(user, new Set([target]));
  }

  /** Starts a last round for what is waiting. A marker that is left over is shared at the next start. */
  async stop(): Promise<void> {
    for (const [user, waiting] of this.#waiting) this.#startRound(user, waiting);
    this.#stopped = true;
    await Promise.all(this.#rounds);
  }

  #startRound(user: string, waiting: Set<string>): void {
    if (this.#stopped || waiting.size === 0) return void this.#waiting.delete(user);
    this.#waiting.set(user, waiting);
    const running = this.#runRound(user, waiting).then(() => {
      this.#rounds.delete(running);
      setTimeout(() => this.#startRound(user, waiting), round.pauseMs).unref();
    });
    this.#rounds.add(running);
  }

  async #runRound(user: string, waiting: Set<string>): Promise<void> {
    for (const target of [...waiting].slice(0, round.markers)) {
      waiting.delete(target);
      await this.#write(user, target).catch(this.services.onFailed);
    }
  }

  async #write(user: string, target: string): Promise<void> {
    const { node, records, store, audiencesOf } = this.services;
    const marker = store.readMarkers.find(user, target);
    if (!marker?.read || marker.read <= (marker.shared ?? 0)) return;
    const name = `${node} ${target}`;
    // If the record has expired or made room for another, everything is looked at again.
    const shared = records.get(user, name)?.value ? (marker.shared ?? 0) : 0;
    const audiences = audiencesOf(user, target);
    const read = await store.searcher.lastRead(user, {
      audiences: audiences.map(({ id }) => id),
      entries: audiences.reduce((sum, { entries }) => sum + entries, 0),
      after: Math.max(shared, store.entries.prunedThrough),
      through: marker.read,
    });
    const marks = new Map(marksIn(records.get(user, name)));
    if (raise(marks, read)) await this.#set(user, name, this.#toOrders(marks));
    store.readMarkers.noteShared(user, target, marker.read);
  }

  /** Leaves out the logs that were pruned long ago, and then the least recent ones that do not fit. */
  #toOrders(marks: LogMarks): string[] {
    const { store, keptMs } = this.services;
    const oldStamp = (Date.now() - keptMs) * 1000;
    return [...marks]
      .filter(([log, stamp]) => stamp > oldStamp || store.entries.hasAnyOf(log))
      .map(([log, stamp]) => formatOrder(stamp, log))
      .sort()
      .slice(-limits.markerLogs);
  }

  /** At the user's limit, the marker that was written longest ago makes room. If that is not enough, this one stays here. */
  async #set(user: string, name: string, orders: string[]): Promise<void> {
    const { records, keptMs } = this.services;
    const tryToSet = () => {
      try {
        return records.set(user, name, orders, Date.now() + keptMs);
      } catch (error) {
        if (codeOf(error) !== "limit") throw error;
        return null;
      }
    };
    const first = tryToSet();
    if (first) return first;
    const others = [...records.of(user)].filter(([other, { value }]) => other !== name && value !== null);
    const [oldest] = others.sort(([, a], [, b]) => a.version - b.version);
    // A removal frees a record but few bytes, so it is no help to a user who has few records.
    if (!oldest || others.length < limits.sharedRecordsPerUser) return;
    void records.set(user, oldest[0], null);
    await tryToSet();
  }
}
