// Turns one port's readings into alerts, so that one fault is one message and its end is another.
import type { Level } from "../../protocol/model/message.js";
import { formatDuration } from "../../text/units.js";
import { labelOf, meanings } from "./trouble.js";

export interface Alert {
  level: Level;
  /** A sentence without its subject, which is the port. */
  text: string;
}

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
const flapOutages = 3;
const flapWindowMs = 12 * hourMs;
/** An outage of a flapping port gets its own message only if it lasts this long. */
const longOutageMs = 10 * minuteMs;
/** Counters rise when a link goes down or comes up, and that is not a second fault. */
const settlingMs = 30_000;

/** How far each counter must rise within a minute. Healthy links have a few errors, and busy RoCE loses some packets. */
export const errorThresholds = new Map([
  ["linkRecoveries", 1],
  ["symbolErrors", 5],
  ["receiveErrors", 5],
  ["sendDiscards", 100],
  ["receiveDiscards", 100],
  ["naksReceived", 100],
  ["outOfSequence", 100],
  ["retransmits", 1000],
]);

/** A fault that is over only when it has stayed away for a while. Each relapse doubles that time. */
class Fault {
  open = false;
  #seenMs = Number.NEGATIVE_INFINITY;
  #holdMs: number;

  constructor(private readonly firstHoldMs: number) {
    this.#holdMs = firstHoldMs;
  }

  /** Says whether the fault has begun or ended with this reading. */
  update(present: boolean, nowMs: number): "began" | "ended" | null {
    const [was, awayMs] = [this.open, nowMs - this.#seenMs];
    if (present && !was)
      this.#holdMs = awayMs > flapWindowMs ? this.firstHoldMs : Math.min(2 * this.#holdMs, flapWindowMs / 2);
    if (present) this.#seenMs = nowMs;
    this.open = present || (was && awayMs < this.#holdMs);
    return this.open === was ? null : this.open ? "began" : "ended";
  }
}

const gigabitsOf = (rate: string | null) => Number.parseFloat(rate ?? "") || 0;

/** Watches a port from the moment when it is first seen active. A port that never is, is taken to be unused. */
export class PortWatch {
  readonly #down = new Fault(5000);
  readonly #flapping = new Fault(hourMs);
  readonly #slow = new Fault(5000);
  readonly #errors = new Fault(minuteMs);
  /** The counters that have been high since the errors began. */
  readonly #counting = new Set<string>();
  #outages: number[] = [];
  /** The outages that were seen and that the adapter's own counter has yet to show. */
  #uncounted = 0;
  #rises: { atMs: number; name: string; count: number }[] = [];
  #downSinceMs: number | null = null;
  #lastDownMs = Number.NEGATIVE_INFINITY;
  #bestRate: string | null = null;

  get hasFault(): boolean {
    return [this.#down, this.#flapping, this.#slow, this.#errors].some(({ open }) => open);
  }

  /** `state` is `missing` if the adapter has gone. */
  readLink(state: string, rate: string | null, nowMs: number): Alert[] {
    if (state === "unknown") return [];
    const alerts: Alert[] = [];
    if (state === "active") {
      this.#downSinceMs = null;
      alerts.push(...this.#readRate(rate, nowMs));
    } else {
      this.#lastDownMs = nowMs;
      if (this.#downSinceMs === null) {
        this.#downSinceMs = nowMs;
        this.#uncounted++;
        alerts.push(...this.#noteOutages(1, nowMs));
      }
    }
    const downForMs = nowMs - (this.#downSinceMs ?? Number.POSITIVE_INFINITY);
    const change = this.#down.update(
      downForMs >= (this.#flapping.open && !this.#down.open ? longOutageMs : 0),
      nowMs,
    );
    const how =
      state === "missing" ? "has disappeared" : state === "down" ? "is down" : `is down, in state ${state}`;
    if (change === "began") alerts.push({ level: "error", text: `${how}.` });
    const back = this.#flapping.open
      ? "is active again, but is still flapping."
      : "has recovered, and is active again.";
    if (change === "ended") alerts.push({ level: "info", text: back });
    if (this.#flapping.open && this.#flapping.update(state !== "active", nowMs) === "ended")
      alerts.push({ level: "info", text: "has recovered, and has stopped flapping." });
    return alerts;
  }

  /** `rises` says how far each counter has risen since the last call. `full` names those that cannot rise any more. */
  readCounters(rises: ReadonlyMap<string, number>, nowMs: number, full: string[] = []): Alert[] {
    // The adapter counts the outages that fall between two readings of the state.
    const unseen = (rises.get("linkDowns") ?? 0) - this.#uncounted;
    this.#uncounted = nowMs - this.#lastDownMs > settlingMs ? 0 : Math.max(0, -unseen);
    if (unseen > 0) {
      this.#lastDownMs = nowMs;
      const alerts = this.#noteOutages(unseen, nowMs);
      if (this.#flapping.open || this.#down.open) return alerts;
      return [{ level: "warn", text: "went down for a moment, and has recovered." }];
    }
    if (nowMs - this.#lastDownMs < settlingMs) return [];

    this.#rises = this.#rises.filter(({ atMs }) => nowMs - atMs < minuteMs);
    for (const [name, count] of rises) if (count > 0) this.#rises.push({ atMs: nowMs, name, count });
    const high = [...errorThresholds].flatMap(([name, threshold]) => {
      const count = this.#rises.reduce((sum, rise) => sum + (rise.name === name ? rise.count : 0), 0);
      return rises.get(name) && count >= threshold ? { name, count } : [];
    });
    for (const { name } of high) this.#counting.add(name);
    const hidden = full.some((name) => this.#counting.has(name));
    const change = this.#errors.update(high.length > 0 || hidden, nowMs);
    if (change === "ended") {
      this.#counting.clear();
      return [{ level: "info", text: "has recovered, and has stopped counting errors." }];
    }
    if (change !== "began") return [];
    const counts = high.map(({ name, count }) => `${labelOf(name)} rose by ${count}`).join(", ");
    const meaning = meanings.get(high[0]?.name ?? "");
    return [
      {
        level: "warn",
        text: `is counting errors. Within a minute, ${counts}. That usually means ${meaning}.`,
      },
    ];
  }

  #readRate(rate: string | null, nowMs: number): Alert[] {
    if (gigabitsOf(rate) === 0) return [];
    if (gigabitsOf(rate) > gigabitsOf(this.#bestRate)) this.#bestRate = rate;
    const change = this.#slow.update(gigabitsOf(rate) < gigabitsOf(this.#bestRate), nowMs);
    if (change === "began")
      return [{ level: "warn", text: `has dropped in rate from ${this.#bestRate} to ${rate}.` }];
    return change ? [{ level: "info", text: `has recovered, and its rate is ${rate} again.` }] : [];
  }

  #noteOutages(count: number, nowMs: number): Alert[] {
    const recent = this.#outages.filter((atMs) => nowMs - atMs < flapWindowMs);
    this.#outages = [...recent, ...Array<number>(Math.min(count, flapOutages)).fill(nowMs)].slice(
      -flapOutages,
    );
    if (this.#outages.length < flapOutages || this.#flapping.update(true, nowMs) !== "began") return [];
    const text = `is flapping: it has gone down ${flapOutages} times within ${formatDuration(flapWindowMs)}. Short outages are not reported until it is steady.`;
    return [{ level: "error", text }];
  }
}
