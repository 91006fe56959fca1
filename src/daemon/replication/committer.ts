import { type Entry, type LogInfo, latestStamp } from "../../protocol/model/entry.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import type { Catalog, Log } from "./catalog.js";
import type { Batch, Cancel, Clock, LogStore, OnceKey, Segment } from "./environment.js";
import type { Neighbour } from "./neighbour.js";

/** An entry from a local client, before it has a place in a log. */
export interface Draft extends Omit<Entry, "stamp" | "time" | "erased"> {
  dest: string | null;
  time?: number | undefined;
  once?: OnceKey | undefined;
}

export type Outcome =
  | { state: "stored"; log: LogInfo; seq: number; entry: Entry; position: number }
  | { state: "duplicate"; id: string }
  | { state: "failed"; error: unknown };

export interface CommitterEvents {
  /** The entries may go to peers. */
  offered(log: Log, seq: number, entries: readonly Entry[], from: Neighbour | null): void;
  /** `offered` has moved on for entries that are no longer at hand. */
  released(log: Log): void;
  committed(segments: readonly Segment[], position: number): void;
  synced(logs: readonly Log[]): void;
  failed(logs: Iterable<Log>, error: unknown): void;
}

export interface CommitterTuning {
  /** Unless somebody waits for them, others' entries put their fsync off, and one then covers many. */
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

interface LocalSegment extends Segment {
  /** The index of the first entry that has a once-key, or -1. */
  heldFrom: number;
}

/** A clock that is centuries fast must not make a stamp that peers refuse: that would block its log for good. */
const latestClockStamp = latestStamp - 2 ** 40;

/** Group commit: gathers entries, writes them in one transaction, and answers after the fsync. */
export class Committer {
  highestStamp = 0;
  readonly #openLogs = new Map<string | null, Log>();

  #requests: Request[] = [];
  #staged: (Segment & { log: Log; from: Neighbour })[] = [];
  #skips: (Batch["skips"][number] & { log: Log })[] = [];
  #scheduled = false;

  #unsynced = new Set<Log>();
  #answers: Answer[] = [];
  /** For each open log: the sequence numbers of once-keyed entries that are not yet durable. */
  readonly #holds = new Map<Log, number[]>();
  #syncing = false;
  #hurried = false;
  #syncTimer: Cancel | null = null;

  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: LogStore,
    private readonly clock: Clock,
    private readonly newId: () => string,
    private readonly events: CommitterEvents,
    private readonly tuning: CommitterTuning,
  ) {}

  get idle(): boolean {
    return !this.#scheduled && !this.#syncing && this.#unsynced.size === 0 && this.#answers.length === 0;
  }

  publish(draft: Draft, done: (outcome: Outcome) => void): void {
    this.#requests.push({ draft, done });
    this.#schedule();
  }

  stage(log: Log, entries: Entry[], from: Neighbour): void {
    this.#staged.push({ log, seq: log.staged + 1, entries, from });
    log.staged += entries.length;
    for (const { stamp } of entries) if (stamp > this.highestStamp) this.highestStamp = stamp;
    this.#schedule();
  }

  skip(log: Log, through: number): void {
    this.#skips.push({ log, through, missed: through - log.staged });
    log.staged = through;
    this.#schedule();
  }

  /** Another node waits for that entry to be durable here. */
  hurry(log: string, seq: number): void {
    if ((this.catalog.logs.get(log)?.durable ?? 0) >= seq) return;
    this.#hurried ||= this.#unsynced.size > 0 || this.#staged.length > 0;
    if (!this.#scheduled) this.#scheduleSync();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.clock.defer(() => this.flush());
  }

  /** Commits what is gathered, now. */
  flush(): void {
    if (!this.#scheduled) return;
    this.#scheduled = false;
    const [requests, staged, skips] = [this.#requests, this.#staged, this.#skips];
    [this.#requests, this.#staged, this.#skips] = [[], [], []];

    const batch: Batch = { segments: [], skips, onceKeys: [] };
    const local: LocalSegment[] = [];
    let answers: Answer[];
    let position = 0;
    try {
      answers = this.#place(requests, local, batch);
      batch.segments = staged.length === 0 ? local : [...local, ...staged];
      if (batch.segments.length + skips.length > 0) position = this.logStore.commit(batch);
    } catch (error) {
      const logs = new Set([...staged, ...skips].map(({ log }) => log));
      for (const log of logs) log.staged = log.head;
      this.events.failed(logs, error);
      for (const { done } of requests) done({ state: "failed", error });
      return;
    }

    for (const answer of answers) {
      if (answer.outcome.state === "stored") answer.outcome.position += position;
      this.#answers.push(answer);
    }
    for (const run of local) this.#advanceOwn(run);
    for (const { log, seq, entries } of staged) this.#advance(log, seq + entries.length - 1);
    for (const { log, through } of skips) {
      log.skipped = through;
      this.#advance(log, through);
    }
    // Gaps first: a subscriber must hear of one before it is sent what follows it in a later log.
    for (const { log } of skips) this.events.released(log);
    for (const { log, seq, entries, from } of staged) this.events.offered(log, seq, entries, from);
    if (batch.segments.length > 0) this.events.committed(batch.segments, position);
    this.#scheduleSync();
  }

  /** Gives each draft its log, sequence number and stamp, without changing any log. */
  #place(requests: Request[], segments: LocalSegment[], batch: Batch): Answer[] {
    if (requests.length === 0) return [];
    const now = this.clock.now();
    const latest = new Map<string | null, LocalSegment>();
    const keys = new Map<string, string>();
    let position = 0;

    return requests.map(({ draft, done }): Answer => {
      const { dest, once, kind, user, to, level, text, ref, extra } = draft;
      const first = once && (keys.get(once.key) ?? this.logStore.findOnce(once.key, now));
      if (first) return { done, outcome: { state: "duplicate", id: first } };

      const stamp = Math.max(Math.min(now * 1000, latestClockStamp), this.highestStamp + 1);
      this.highestStamp = stamp;
      const time = Math.max(0, Math.min(draft.time ?? now, now));
      const entry = { stamp, time, kind, user, to, level, text, ref, extra, erased: false };

      let run = latest.get(dest);
      if (!run || run !== segments.at(-1)) {
        const open = this.#openLogs.get(dest);
        const log = run?.log ?? open ?? { id: this.newId(), origin: this.catalog.node, dest, born: stamp };
        run = {
          log,
          seq: run ? run.seq + run.entries.length : (open?.head ?? 0) + 1,
          entries: [],
          heldFrom: -1,
        };
        latest.set(dest, run);
        segments.push(run);
      }
      const seq = run.seq + run.entries.length;
      if (once) {
        const id = formatMessageId(run.log.id, seq);
        keys.set(once.key, id);
        batch.onceKeys.push({ ...once, id });
        if (run.heldFrom < 0) run.heldFrom = run.entries.length;
      }
      run.entries.push(entry);
      return { done, outcome: { state: "stored", log: run.log, seq, entry, position: position++ } };
    });
  }

  #advanceOwn({ log: info, seq, entries, heldFrom }: LocalSegment): void {
    let log = this.#openLogs.get(info.dest);
    if (!log) {
      log = this.catalog.add(info);
      log.open = true;
      this.#openLogs.set(info.dest, log);
    }
    // Were it forwarded and then lost here with its key, the sender's retry would make a second copy.
    if (heldFrom >= 0) this.#holds.set(log, [...(this.#holds.get(log) ?? []), seq + heldFrom]);
    this.#advance(log, seq + entries.length - 1);
    if (log.offered === log.head) this.events.offered(log, seq, entries, null);
  }

  #advance(log: Log, head: number): void {
    log.head = Math.max(log.head, head);
    log.staged = Math.max(log.staged, head);
    log.offered = (this.#holds.get(log)?.[0] ?? log.head + 1) - 1;
    this.#unsynced.add(log);
  }

  #scheduleSync(): void {
    if (this.#syncing) return;
    if (this.#answers.length > 0 || (this.#hurried && this.#unsynced.size > 0)) {
      // A turn later, so that the message is on its way before the disk is asked.
      this.#syncing = true;
      this.clock.defer(() => this.#sync());
    } else if (this.#unsynced.size > 0) {
      this.#syncTimer ??= this.clock.after(this.tuning.remoteSyncDelayMs, () => {
        this.#syncTimer = null;
        if (!this.#syncing) this.#sync();
      });
    }
  }

  #sync(): void {
    this.#syncTimer?.();
    this.#syncTimer = null;
    this.#syncing = true;
    this.#hurried &&= this.#staged.length > 0;
    const heads = new Map([...this.#unsynced].map((log) => [log, log.head]));
    const answers = this.#answers;
    [this.#unsynced, this.#answers] = [new Set(), []];
    this.logStore.sync(() => {
      for (const [log, head] of heads) {
        log.durable = head;
        this.#release(log);
      }
      this.#syncing = false;
      this.events.synced([...heads.keys()]);
      for (const { done, outcome } of answers) done(outcome);
      this.#scheduleSync();
    });
  }

  #release(log: Log): void {
    const holds = this.#holds.get(log)?.filter((seq) => seq > log.durable);
    if (!holds) return;
    if (holds.length > 0) this.#holds.set(log, holds);
    else this.#holds.delete(log);
    log.offered = (holds[0] ?? log.head + 1) - 1;
    this.events.released(log);
  }
}
