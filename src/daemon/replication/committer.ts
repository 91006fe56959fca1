import { deleteKindCode, type Entry } from "../../protocol/model/entry.js";
import type { Catalog } from "./catalog.js";
import type { Draft, Outcome } from "./draft.js";
import type { Batch, Cancel, Clock, LogStore, Segment } from "./environment.js";
import type { LinkedPeer } from "./linked-peer.js";
import type { Log } from "./log.js";
import { type LocalSegment, Plan, Sequencer } from "./sequencer.js";

export interface CommitterEvents {
  /** These entries may go to peers. `from` is the peer that sent them, or null for this node's own. */
  offered(log: Log, seq: number, entries: readonly Entry[], from: LinkedPeer | null): void;
  /** `log.offered` may have moved past entries that are not in memory, because they were held, skipped or behind a hole. */
  offeredFromStore(log: Log): void;
  committed(segments: readonly Segment[], position: number): void;
  synced(logs: readonly Log[]): void;
  /** A commit failed, and these logs have lost what was staged. */
  failed(logs: Iterable<Log>, error: unknown): void;
}

export interface CommitterTuning {
  /** How long other nodes' entries may go without an fsync if nobody waits for them. One fsync then covers many. */
  remoteSyncDelayMs: number;
}

interface Request {
  draft: Draft;
  done(outcome: Outcome): void;
}

interface Answer {
  done(outcome: Outcome): void;
  outcome: Outcome;
}

type PeerSegment = Segment & { log: Log; from: LinkedPeer };
type Skip = Batch["skips"][number] & { log: Log };

/** Group commit: gathers entries, writes them in one transaction, and answers their senders after the fsync. */
export class Committer {
  readonly #sequencer: Sequencer;

  // These are waiting for the next commit.
  #requests: Request[] = [];
  #staged: PeerSegment[] = [];
  #skips: Skip[] = [];
  #commitScheduled = false;

  // These are committed, and waiting for the next fsync.
  #unsynced = new Set<Log>();
  #answers: Answer[] = [];
  /** This node's entries that may not go to peers before that fsync. */
  #held: (Segment & { log: Log })[] = [];
  #syncing = false;
  /** Another node is waiting, so the next fsync must not be delayed. */
  #syncRequested = false;
  #cancelDelayedSync: Cancel | null = null;

  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: LogStore,
    private readonly clock: Clock,
    newId: () => string,
    private readonly events: CommitterEvents,
    private readonly tuning: CommitterTuning,
    highestStoredStamp: number,
  ) {
    this.#sequencer = new Sequencer(catalog, logStore, newId, highestStoredStamp);
  }

  get idle(): boolean {
    return (
      !this.#commitScheduled && !this.#syncing && this.#unsynced.size === 0 && this.#answers.length === 0
    );
  }

  publish(draft: Draft, done: (outcome: Outcome) => void): void {
    this.#requests.push({ draft, done });
    this.#scheduleCommit();
  }

  /** Adds a peer's entries to the next commit. They must directly follow `log.staged`, and fit in `log.room`. */
  stage(log: Log, entries: Entry[], from: LinkedPeer): void {
    this.#staged.push({ log, seq: log.staged + 1, entries, from });
    log.stage(entries.length);
    this.#sequencer.follow(entries);
    this.#scheduleCommit();
  }

  /** Passes over the entries up to `through`, or up to the end of the hole that the log is in. */
  skip(log: Log, through: number, postponed = false): void {
    const missed = Math.min(through - log.staged, log.room);
    this.#skips.push({ log, through: log.staged + missed, missed, postponed });
    log.stageSkip(log.staged + missed);
    this.#scheduleCommit();
  }

  /** Drops the usual delay before the fsync, because another node is waiting for this entry to be durable. */
  requestSync(log: string, seq: number): void {
    if ((this.catalog.logs.get(log)?.durable ?? 0) >= seq) return;
    this.#syncRequested ||= this.#unsynced.size > 0 || this.#staged.length > 0;
    if (!this.#commitScheduled) this.#scheduleSync();
  }

  /** Commits what has been gathered, without waiting for the scheduled commit. */
  flush(): void {
    if (!this.#commitScheduled) return;
    this.#commitScheduled = false;
    const [requests, staged, skips] = [this.#requests, this.#staged, this.#skips];
    [this.#requests, this.#staged, this.#skips] = [[], [], []];

    let failure = this.#tryCommit(requests, staged, skips);
    if (!failure) return;
    const logs = new Set([...staged, ...skips].map(({ log }) => log));
    for (const log of logs) log.discardStaged();
    this.events.failed(logs, failure.error);

    // A full store still takes a few deletes, so they must not fail because of what shared their batch.
    let refused = requests;
    if (logs.size > 0 && requests.length > 0) failure = this.#tryCommit(requests, [], []);
    if (!failure) return;
    const textless = requests.filter(({ draft }) => isTextless(draft));
    if (textless.length > 0 && textless.length < requests.length && !this.#tryCommit(textless, [], []))
      refused = requests.filter(({ draft }) => !isTextless(draft));
    for (const { done } of refused) done({ state: "failed", error: failure.error });
  }

  /** Returns null if it succeeds. If it fails, it has changed nothing and answered nobody. */
  #tryCommit(requests: Request[], staged: PeerSegment[], skips: Skip[]): { error: unknown } | null {
    const plan = new Plan(this.clock.now());
    const { segments: local, onceKeys, tallies } = plan;
    const batch: Batch = { segments: [], skips, onceKeys };
    let answers: Answer[];
    let position = 0;
    try {
      answers = requests.map(({ draft, done }) => ({ done, outcome: this.#sequencer.add(draft, plan) }));
      batch.segments = staged.length === 0 ? local : [...local, ...staged];
      if (batch.segments.length + skips.length > 0) position = this.logStore.commit(batch);
    } catch (error) {
      return { error };
    }

    for (const [tally, stored] of tallies) tally.stored = stored;
    for (const answer of answers) {
      if (answer.outcome.state === "stored") answer.outcome.position += position;
      this.#answers.push(answer);
    }
    for (const segment of local) this.#onLocalCommitted(segment);
    const refilled = staged.filter(({ log }) => log.hasHoles);
    for (const { log } of staged) {
      log.commitStaged();
      this.#unsynced.add(log);
    }
    for (const { log, through, missed } of skips) {
      log.commitSkip(through, missed);
      this.#unsynced.add(log);
    }
    // Gaps go first, because a peer must hear of a gap before it gets the entries of a later log.
    for (const { log } of [...skips, ...refilled]) this.events.offeredFromStore(log);
    for (const { log, seq, entries, from } of staged) this.events.offered(log, seq, entries, from);
    if (batch.segments.length > 0) this.events.committed(batch.segments, position);
    this.#scheduleSync();
    return null;
  }

  #scheduleCommit(): void {
    if (this.#commitScheduled) return;
    this.#commitScheduled = true;
    this.clock.defer(() => this.flush());
  }

  #onLocalCommitted({ log: info, seq, entries, firstKeyed }: LocalSegment): void {
    const log = this.#sequencer.logOf(info);
    log.append(seq, entries.length);
    // If the entry were forwarded and then lost here with its key, the sender's retry would make a second copy.
    if (firstKeyed >= 0) log.holdUntilDurable(seq + firstKeyed);
    this.#unsynced.add(log);
    if (log.offered === log.head) this.events.offered(log, seq, entries, null);
    else this.#held.push({ log, seq, entries });
  }

  #scheduleSync(): void {
    if (this.#syncing) return;
    if (this.#answers.length > 0 || (this.#syncRequested && this.#unsynced.size > 0)) {
      // Deferring the fsync lets the entries leave for the peers first.
      this.#syncing = true;
      this.clock.defer(() => this.#sync());
    } else if (this.#unsynced.size > 0) {
      this.#cancelDelayedSync ??= this.clock.after(this.tuning.remoteSyncDelayMs, () => {
        this.#cancelDelayedSync = null;
        if (!this.#syncing) this.#sync();
      });
    }
  }

  #sync(): void {
    this.#cancelDelayedSync?.();
    this.#cancelDelayedSync = null;
    this.#syncing = true;
    // The requested entry may still be staged, and then this fsync does not cover it.
    this.#syncRequested &&= this.#staged.length > 0;
    const heads = new Map([...this.#unsynced].map((log) => [log, log.head]));
    const [answers, held] = [this.#answers, this.#held];
    [this.#unsynced, this.#answers, this.#held] = [new Set(), [], []];
    this.logStore.sync(() => {
      const released = [...heads].filter(([log, head]) => log.markDurable(head));
      for (const { log, seq, entries } of held) this.events.offered(log, seq, entries, null);
      for (const [log] of released) this.events.offeredFromStore(log);
      this.#syncing = false;
      this.events.synced([...heads.keys()]);
      for (const { done, outcome } of answers) done(outcome);
      this.#scheduleSync();
    });
  }
}

/** Whether the draft only refers to a message and brings no text, as a delete does. */
function isTextless({ kind, ref, text, extra }: Draft): boolean {
  return kind === deleteKindCode || (ref !== null && text === "" && extra === null);
}
