import { ChatError, codeOf } from "../../errors.js";
import type { Level } from "../../protocol/model/message.js";
import { formatDuration } from "../../text/units.js";
import type { Clock } from "../replication/environment.js";
import type { Ranking } from "./ranking.js";
import { type Alert, type Beat, type Call, type HeartbeatRecords, keyOf } from "./records.js";

export interface Notice {
  text: string;
  level: Level;
  /** A notice that repeats a key is not stored again. */
  once: string;
}

/** Sends and erases messages as a heartbeat's user. The daemon and the simulator each implement it. */
export interface Messenger {
  /** It is false once the token that made the call has been revoked. */
  maySend(beat: Beat): boolean;
  /** Calls back with the message's id once it is on disk, or with null if it was refused. */
  send(beat: Beat, notice: Notice, done: (id: string | null) => void): void;
  /** Returns the id of the message that was sent with this key, if there is one. */
  find(beat: Beat, once: string): string | null;
  erase(beat: Beat, id: string, done: (erased: boolean) => void): void;
}

const retryMs = 30_000;

const alertKeyOf = ({ series, streak, call }: Call) => `heartbeat ${series} ${streak} ${call}`;

function alertText({ name, withinMs, watchers: [node], time }: Beat): string {
  const last = `${new Date(time).toISOString().slice(0, -5).replace("T", " ")} UTC`;
  return `No heartbeat from ${name} for ${formatDuration(withinMs)}. The last one came through ${node} at ${last}.`;
}

function recoveryText({ name, done, watchers: [node] }: Beat): string {
  return `The heartbeat from ${name} is back, through ${node}${done ? ", and has ended normally" : ""}.`;
}

/** Sends this node's alerts and recoveries, and withdraws an alert that turns out to be false or a second copy. */
export class Reporter {
  /** The heartbeats for which a message is being sent or erased. */
  readonly #busy = new Set<string>();
  #closed = false;

  constructor(
    private readonly node: string,
    private readonly records: HeartbeatRecords,
    private readonly ranking: Ranking,
    private readonly messenger: Messenger,
    private readonly clock: Clock,
  ) {}

  alert(beat: Beat): void {
    const { series, streak, call } = beat;
    const alert = { node: this.node, series, streak, call, message: null, withdrawn: false };
    const notice = { text: alertText(beat), level: "error", once: alertKeyOf(beat) } as const;
    this.#work(beat, (finish) => {
      // The record goes first, so that after a crash this node still knows that it may have an alert to withdraw.
      this.records.writeAlert(beat, alert);
      this.messenger.send(beat, notice, (message) =>
        finish(() => this.records.writeAlert(beat, { ...alert, message, withdrawn: message === null })),
      );
    });
  }

  /** Does whatever the heartbeat's records now ask of this node, apart from a new alert. */
  review(beat: Beat): void {
    const alerts = this.records.alertsOf(beat);
    const sent = alerts.filter(({ message }) => message !== null);
    const own = alerts.find(({ node }) => node === this.node);
    if (own?.message === null) this.#finishAfterCrash(beat, own);
    else if (own && this.#isNeedless(own, beat, sent)) this.#withdraw(beat, own, own.message);
    else if (beat.watchers[0] === this.node) this.#reportRecovery(beat, sent);
  }

  close(): void {
    this.#closed = true;
  }

  /** A later call in the same streak shows that the job called in time, and that this node did not hear it. */
  #isNeedless(own: Alert, beat: Beat, sent: readonly Alert[]): boolean {
    const isLater = ({ streak, call }: Call) => streak === own.streak && call > own.call;
    const isBetterCopy = ({ streak, call, node }: Alert) =>
      streak === own.streak && call === own.call && this.ranking.yieldsTo(node);
    return isLater(beat) || sent.some((alert) => isLater(alert) || isBetterCopy(alert));
  }

  #finishAfterCrash(beat: Beat, own: Alert): void {
    this.#work(beat, (finish) => {
      const message = this.messenger.find(beat, alertKeyOf(own));
      finish(() => this.records.writeAlert(beat, { ...own, message, withdrawn: message === null }));
    });
  }

  #withdraw(beat: Beat, own: Alert, id: string): void {
    const record = () => this.records.writeAlert(beat, { ...own, message: null, withdrawn: true });
    this.#work(beat, (finish) => this.messenger.erase(beat, id, (erased) => finish(erased ? record : null)));
  }

  #reportRecovery(beat: Beat, sent: readonly Alert[]): void {
    const streak = Math.max(-1, ...sent.map(({ streak }) => streak).filter((each) => each < beat.streak));
    if (streak <= this.records.recoveredStreakOf(beat)) return;
    const notice = {
      text: recoveryText(beat),
      level: "info",
      once: `recovery ${beat.series} ${streak}`,
    } as const;
    const record = () => this.records.writeRecovery(beat, streak);
    this.#work(beat, (finish) => this.messenger.send(beat, notice, (id) => finish(id ? record : null)));
  }

  /**
   * Runs one job at a time for each heartbeat, and then reviews it again. The job ends by giving `finish` the write that
   * records its outcome, or null if it has failed.
   */
  #work(beat: Beat, job: (finish: (record: (() => void) | null) => void) => void): void {
    const key = keyOf(beat);
    if (this.#busy.has(key) || this.#closed) return;
    this.#busy.add(key);
    const reviewAgain = () => {
      this.#busy.delete(key);
      const newest = this.records.beatOf(key);
      if (newest) this.review(newest);
    };
    const finish = (record: (() => void) | null) => {
      if (this.#closed) return;
      if (record && succeeds(record)) reviewAgain();
      else this.clock.after(retryMs, reviewAgain);
    };
    if (!succeeds(() => job(finish))) finish(null);
  }
}

/** A full disk refuses records. The store reports that itself, and the next watcher takes over meanwhile. */
function succeeds(action: () => void): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (error instanceof ChatError || codeOf(error) !== undefined) return false;
    throw error;
  }
}
