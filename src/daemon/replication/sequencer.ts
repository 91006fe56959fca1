import { type Entry, type LogInfo, latestStamp } from "../../protocol/model/entry.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import type { Catalog } from "./catalog.js";
import type { Draft, Outcome, Tally } from "./draft.js";
import type { KeyUse, LogStore, OnceKey, Segment, UsedKey } from "./environment.js";
import type { Log } from "./log.js";

export interface LocalSegment extends Segment {
  /** The index of the first entry that has a once-key and no producer, or -1. */
  firstKeyed: number;
}

/** What the drafts of one commit come to. No log or tally changes until the commit has succeeded. */
export class Plan {
  readonly segments: LocalSegment[] = [];
  readonly onceKeys: UsedKey[] = [];
  readonly tallies = new Map<Tally, number>();
  readonly keyUses = new Map<string, KeyUse>();
  readonly lastSegmentByDest = new Map<string | null, LocalSegment>();
  /** How many entries there are so far. The outcomes' positions count from the first. */
  entries = 0;

  constructor(readonly now: number) {}

  addKey({ key, expires, lasting, number = 0 }: OnceKey, id: string, messages: number): void {
    const used = { key, expires, lasting, number, id, messages };
    this.keyUses.set(key, used);
    this.onceKeys.push(used);
  }
}

/** A clock that is centuries fast must not make a stamp that peers refuse, which would block its log for good. */
const maxClockStamp = latestStamp - 2 ** 40;

/** Returns null if the draft is new. A producer may not skip a number, or the retry of a refused send would pass for a duplicate. */
function checkKey({ number = 0 }: OnceKey, used: KeyUse | null): Outcome | null {
  if (used?.number === number) return { state: "duplicate", id: used.id, messages: used.messages };
  return number === 0 || number === (used?.number ?? 0) + 1 ? null : { state: "out of turn" };
}

/** Gives each of this node's drafts its log, sequence number and stamp, unless it is a duplicate or out of turn. */
export class Sequencer {
  #highestStamp: number;
  /** The logs that this run of the daemon writes, by destination. */
  readonly #writableLogs = new Map<string | null, Log>();

  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: Pick<LogStore, "findOnce">,
    private readonly newId: () => string,
    highestStoredStamp: number,
  ) {
    this.#highestStamp = highestStoredStamp;
  }

  /** Makes every later draft sort after these entries. */
  follow(entries: readonly Entry[]): void {
    for (const { stamp } of entries) if (stamp > this.#highestStamp) this.#highestStamp = stamp;
  }

  /** Returns the log of a segment that has been committed, and opens it if that was its first. */
  logOf(info: LogInfo): Log {
    const log = this.#writableLogs.get(info.dest) ?? this.catalog.openLog(info);
    this.#writableLogs.set(info.dest, log);
    return log;
  }

  add(draft: Draft, plan: Plan): Outcome {
    const { once, kind, user, to, level, text, ref, extra, more = [], moreOnce, turn } = draft;
    const { now } = plan;
    if (turn && turn.offset !== (plan.tallies.get(turn.tally) ?? turn.tally.stored))
      return { state: "out of turn" };
    const refusal = once && checkKey(once, this.#findKey(once, plan));
    if (refusal) return refusal;

    const first = Math.max(Math.min(now * 1000, maxClockStamp), this.#highestStamp + 1);
    const time = Math.max(0, Math.min(draft.time ?? now, now));
    const segment = this.#segmentFor(draft.dest, first, plan);
    const { log, entries } = segment;
    const seq = segment.seq + entries.length;
    if (once) plan.addKey(once, formatMessageId(log.id, seq), once.number ? 1 + more.length : 1);
    if (once && !once.number && segment.firstKeyed < 0) segment.firstKeyed = entries.length;
    const entry = { stamp: first, time, kind, user, to, level, text, ref, extra, erased: false };
    entries.push(entry);
    let messages = 1;
    for (const text of more) {
      const key = moreOnce?.[messages - 1];
      if (key && this.#findKey(key, plan)) break;
      if (key) plan.addKey(key, formatMessageId(log.id, seq + messages), 1);
      const stamp = first + messages++;
      entries.push({ stamp, time, kind, user, to, level, text, ref, extra, erased: false });
    }
    this.#highestStamp = first + messages - 1;
    if (turn) plan.tallies.set(turn.tally, turn.offset + messages);
    plan.entries += messages;
    return { state: "stored", log, seq, entry, position: plan.entries - messages, messages };
  }

  #findKey({ key }: OnceKey, plan: Plan): KeyUse | null {
    return plan.keyUses.get(key) ?? this.logStore.findOnce(key, plan.now);
  }

  #segmentFor(dest: string | null, stamp: number, plan: Plan): LocalSegment {
    const last = plan.lastSegmentByDest.get(dest);
    if (last && last === plan.segments.at(-1)) return last;
    const writable = this.#writableLogs.get(dest);
    const segment = {
      log: last?.log ?? writable ?? { id: this.newId(), origin: this.catalog.node, dest, born: stamp },
      seq: last ? last.seq + last.entries.length : (writable?.head ?? 0) + 1,
      entries: [],
      firstKeyed: -1,
    };
    plan.lastSegmentByDest.set(dest, segment);
    plan.segments.push(segment);
    return segment;
  }
}
