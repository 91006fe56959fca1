import type { Clock } from "../replication/environment.js";
import { Countdown } from "../shared-state/countdown.js";
import type { Ranking } from "./ranking.js";
import type { Beat } from "./records.js";

/** What the deadlines need to know about the cluster. */
export interface Surroundings {
  knownNodes(): readonly string[];
  hasLinks(): boolean;
  isCatchingUp(): boolean;
}

interface Deadline {
  watchers: Beat["watchers"];
  /** When the call reached this node, and when the next one is due, by the monotonic clock. */
  arrivedAt: number;
  dueAt: number;
  /** After an attempt to report it, when to try again. */
  retryAt: number;
}

/** Each watcher waits this much longer than the one before it, which is enough to hear of that one's alert. */
const takeOverMs = 3000;
/** How long a daemon that has started, or has been frozen, gives its links to come up. */
const wakeUpMs = 10_000;
/** How long a new link may take to show that this node has something to catch up on. */
const linkUpMs = 3000;
/** Links that keep coming up, and other watchers that are still busy, delay an alert by at most this. */
const longestHoldMs = 60_000;
const retryMs = 30_000;
/** The timer runs at least this often, so that a late one shows that the daemon was frozen. */
const tickMs = 1000;
const frozenMs = 2000;
const batch = { size: 100, pauseMs: 100 };

/** Decides when it is this node's turn to report that a heartbeat has stopped. It uses only the monotonic clock. */
export class Deadlines {
  readonly #deadlines = new Map<string, Deadline>();
  /** When each other node's latest alert arrived. */
  readonly #alertedAt = new Map<string, number>();
  readonly #timer: Countdown;
  #tickedAt = 0;
  /** No deadline is this node's to report before this time. */
  #earliest = Number.POSITIVE_INFINITY;
  /** The calls that arrived by `at` may have successors that this node has not heard of, until `until`. */
  #absence: { at: number; until: number };
  #linkedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly node: string,
    private readonly clock: Clock,
    private readonly ranking: Ranking,
    private readonly surroundings: Surroundings,
    private readonly onDue: (key: string) => void,
  ) {
    this.#timer = new Countdown(clock, () => this.#tick());
    this.#absence = { at: clock.elapsed(), until: clock.elapsed() + wakeUpMs };
  }

  set(key: string, { watchers, withinMs }: Beat, arrivedAt: number): void {
    if (this.#deadlines.get(key)?.arrivedAt === arrivedAt) return;
    if (this.#deadlines.size === 0) this.#tickedAt = this.clock.elapsed();
    const dueAt = arrivedAt + withinMs;
    this.#deadlines.set(key, { watchers, arrivedAt, dueAt, retryAt: 0 });
    this.#earliest = Math.min(this.#earliest, dueAt);
    this.#schedule();
  }

  clear(key: string): void {
    this.#deadlines.delete(key);
  }

  /** `rejoined` says that this is the node's only link. */
  onLinkUp(rejoined: boolean): void {
    this.#linkedAt = this.clock.elapsed();
    if (!rejoined) return;
    this.onAbsence(linkUpMs);
    this.#earliest = Math.min(this.#earliest, this.#linkedAt);
  }

  onAlert(node: string): void {
    this.#alertedAt.set(node, this.clock.elapsed());
  }

  /** Holds back the calls that have arrived so far. */
  onAbsence(holdMs = wakeUpMs): void {
    const at = this.clock.elapsed();
    this.#absence = { at, until: Math.max(this.#absence.until, at + holdMs) };
  }

  close(): void {
    this.#deadlines.clear();
    this.#timer.stop();
  }

  #schedule(): void {
    if (this.#deadlines.size === 0) return;
    this.#timer.within(Math.min(tickMs, Math.max(batch.pauseMs, this.#earliest - this.clock.elapsed())));
  }

  #tick(): void {
    const now = this.clock.elapsed();
    if (now - this.#tickedAt > frozenMs) this.onAbsence();
    if (now >= this.#earliest) for (const key of this.#takeDue(now)) this.onDue(key);
    this.#tickedAt = this.clock.elapsed();
    this.#schedule();
  }

  #takeDue(now: number): string[] {
    for (const [node, at] of this.#alertedAt) if (now - at > longestHoldMs) this.#alertedAt.delete(node);
    let place: number | undefined;
    const placeAmongRest = () => (place ??= this.ranking.placeAmong(this.surroundings.knownNodes()));
    const due: string[] = [];
    this.#earliest = Number.POSITIVE_INFINITY;
    for (const [key, deadline] of this.#deadlines) {
      const turn = now < deadline.dueAt ? deadline.dueAt : this.#turnOf(deadline, now, placeAmongRest);
      if (turn <= now && due.length < batch.size) {
        deadline.retryAt = now + retryMs;
        due.push(key);
      }
      this.#earliest = Math.min(this.#earliest, turn);
    }
    return due;
  }

  /** Returns when this node should report a call that is overdue. */
  #turnOf(deadline: Deadline, now: number, placeAmongRest: () => number): number {
    const { watchers, arrivedAt, dueAt, retryAt } = deadline;
    const named = watchers.indexOf(this.node);
    // A node that has lost every link is the one that has vanished, unless the call relies on it.
    if (named < 0 && watchers.length > 1 && !this.surroundings.hasLinks()) return Number.POSITIVE_INFINITY;
    const absentUntil = arrivedAt <= this.#absence.at ? this.#absence.until : 0;
    let busyUntil = arrivedAt <= this.#linkedAt ? this.#linkedAt + linkUpMs : 0;
    for (const [node, at] of this.#alertedAt)
      if (at > busyUntil && this.ranking.comesAfter(node, deadline)) busyUntil = at;
    const start = Math.max(dueAt, absentUntil);
    const latest = start + longestHoldMs;
    const rank = named < 0 ? watchers.length + placeAmongRest() : named;
    const turn = Math.max(retryAt, Math.max(start, Math.min(busyUntil, latest)) + rank * takeOverMs);
    const waitsForPull = turn <= now && now < latest + rank * takeOverMs && this.surroundings.isCatchingUp();
    return waitsForPull ? now + batch.pauseMs : turn;
  }
}
