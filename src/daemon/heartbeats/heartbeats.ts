import type { Clock } from "../replication/environment.js";
import type { Relay } from "../replication/relay.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import type { SharedReplica } from "../shared-state/shared-replica.js";
import { Deadlines } from "./deadlines.js";
import { Ranking } from "./ranking.js";
import { type Beat, type Call, HeartbeatRecords, isSameCall, keyOf } from "./records.js";
import { type Messenger, Reporter } from "./reporter.js";

export interface HeartbeatServices {
  node: string;
  map: SharedMap;
  sharedReplica: Pick<SharedReplica, "keepers" | "isCatchingUp" | "flush">;
  relay: Pick<Relay, "watchLinks">;
  messenger: Messenger;
  clock: Clock;
  knownNodes(): readonly string[];
  newId(): string;
}

type Name = Pick<Beat, "user" | "to" | "name">;
export type BeatRequest = Name & Pick<Beat, "withinMs" | "keepMs" | "token">;

interface Arrival extends Call {
  at: number;
  /** False for a call that was found in the store, whose real time of arrival is not known. */
  witnessed: boolean;
}

/**
 * Takes the calls of this node's heartbeats, and watches those of every node. It does no I/O, and runs in the
 * simulator. docs/architecture.md gives the reasoning.
 */
export class Heartbeats {
  readonly #records: HeartbeatRecords;
  readonly #ranking: Ranking;
  readonly #deadlines: Deadlines;
  readonly #reporter: Reporter;
  readonly #arrivals = new Map<string, Arrival>();
  #closed = false;

  constructor(private readonly services: HeartbeatServices) {
    const { node, map, sharedReplica, relay, messenger, clock, knownNodes } = services;
    this.#records = new HeartbeatRecords(map, () => clock.now());
    this.#ranking = new Ranking(node);
    this.#reporter = new Reporter(node, this.#records, this.#ranking, messenger, clock);
    const linked = new Set<string>();
    const surroundings = {
      knownNodes,
      hasLinks: () => linked.size > 0,
      isCatchingUp: () => sharedReplica.isCatchingUp,
    };
    this.#deadlines = new Deadlines(node, clock, this.#ranking, surroundings, (key) => this.#onDue(key));
    relay.watchLinks({
      up: (peer) => this.#deadlines.onLinkUp(linked.add(peer.node).size === 1),
      down: (peer) => void linked.delete(peer.node),
    });
    this.#records.watch((key, alerter) => {
      if (alerter !== null && alerter !== node) this.#deadlines.onAlert(alerter);
      this.#onChanged(key, true);
    });
    for (const key of this.#records.keys) this.#onChanged(key, false);
    this.#deadlines.onAbsence();
  }

  /** Starts or renews a heartbeat. It throws if the map refuses, and otherwise calls back once the call is on disk. */
  beat(request: BeatRequest, durable: (beat: Beat) => void): void {
    this.#write(request, false, durable);
  }

  /** Calls back with false if this node has never heard of the heartbeat. */
  end(name: Name, durable: (known: boolean) => void): void {
    const beat = this.#records.beatOf(keyOf(name));
    if (!beat || beat.done) durable(beat !== null);
    else this.#write(beat, true, () => durable(true));
  }

  /** `leftMs` is measured from when the call reached this node. */
  listOf(user: string): (Beat & { missed: boolean; leftMs: number })[] {
    const now = this.services.clock.elapsed();
    return this.#records.keysOf(user).flatMap((key) => {
      const beat = this.#records.beatOf(key);
      if (!beat || beat.done || !this.services.messenger.maySend(beat)) return [];
      const missed = this.#records.isMissed(beat);
      const leftMs = (this.#arrivals.get(key)?.at ?? now) + beat.withinMs - now;
      return { ...beat, missed, leftMs: missed ? 0 : Math.max(0, Math.round(leftMs)) };
    });
  }

  /** Forgets the heartbeats that the map has dropped. */
  tidy(): void {
    this.#records.tidy();
    const kept = new Set(this.#records.keys);
    for (const key of this.#arrivals.keys()) if (!kept.has(key)) this.#arrivals.delete(key);
  }

  close(): void {
    this.#closed = true;
    this.#deadlines.close();
    this.#reporter.close();
  }

  #write(request: BeatRequest, done: boolean, durable: (beat: Beat) => void): void {
    const { clock, newId, sharedReplica } = this.services;
    const { user, to, name, withinMs, keepMs, token } = request;
    const before = this.#records.beatOf(keyOf(request));
    const call = before
      ? { series: before.series, streak: before.streak + Number(this.#isLate(before)), call: before.call + 1 }
      : { series: newId(), streak: 0, call: 0 };
    const watchers = this.#ranking.watchersAmong(sharedReplica.keepers);
    const time = Math.max(0, clock.now());
    const beat = { ...call, user, to, name, withinMs, keepMs, token, time, watchers, done };
    this.#records.writeBeat(beat, () => durable(beat));
    if (done || !before || before.done || call.streak !== before.streak) sharedReplica.flush();
  }

  /** Whether a call that follows this one now is late. If that cannot be known it is, because no alert is then withdrawn. */
  #isLate(before: Beat): boolean {
    const { node, clock } = this.services;
    if (before.done) return false;
    if (this.#records.isMissed(before)) return true;
    const arrival = this.#arrivals.get(keyOf(before));
    if (arrival?.witnessed) return clock.elapsed() - arrival.at > before.withinMs;
    return before.watchers[0] !== node || Math.abs(clock.now() - before.time) > before.withinMs;
  }

  #onChanged(key: string, witnessed: boolean): void {
    const beat = this.#records.beatOf(key);
    if (!beat || this.#closed) return;
    let arrival = this.#arrivals.get(key);
    if (!arrival || !isSameCall(arrival, beat)) {
      const { series, streak, call } = beat;
      arrival = { series, streak, call, at: this.services.clock.elapsed(), witnessed };
      this.#arrivals.set(key, arrival);
    }
    if (beat.done || this.#records.isMissed(beat)) this.#deadlines.clear(key);
    else this.#deadlines.set(key, beat, arrival.at);
    this.#reporter.review(beat);
  }

  #onDue(key: string): void {
    const beat = this.#records.beatOf(key);
    if (beat && this.services.messenger.maySend(beat)) this.#reporter.alert(beat);
    else this.#deadlines.clear(key);
  }
}
