import { z } from "zod";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import { heartbeatSpaces } from "../shared-state/spaces.js";

const count = z.int().nonnegative();

/** Names one call of a heartbeat. */
const callSchema = z.object({
  /** A random id, which changes only if the heartbeat was forgotten and then used again. */
  series: z.string(),
  /** Counts the late calls. Each of them starts a new streak of calls that came in time. */
  streak: count,
  /** Counts all of the calls. */
  call: count,
});

/** A heartbeat's newest call. */
const beatSchema = callSchema.extend({
  user: z.string(),
  to: z.string(),
  name: z.string(),
  withinMs: count,
  keepMs: count,
  /** The call's time by its own node's clock. */
  time: count.max(8e15),
  /** The node that took the call, and then the linked nodes that take over from it, in order. */
  watchers: z.array(z.string()).min(1),
  done: z.boolean(),
  /** The id of the token that made the call. */
  token: z.string().optional(),
});

/** One watcher's alert about the call that had no successor. */
const alertSchema = callSchema.extend({
  /** The alert's id. It is null while the alert is being sent, and after it was withdrawn. */
  message: z.string().nullable(),
  withdrawn: z.boolean(),
});

/** The last streak whose alert has been followed by a recovery. */
const recoverySchema = callSchema.pick({ series: true, streak: true });

export type Call = z.infer<typeof callSchema>;
export type Beat = z.infer<typeof beatSchema>;
export type Alert = z.infer<typeof alertSchema> & { node: string };

const dayMs = 24 * 3_600_000;

/** Users, targets and nodes have no spaces in their names. */
export const keyOf = ({ user, to, name }: Pick<Beat, "user" | "to" | "name">) => `${user} ${to} ${name}`;

export function isSameCall(one: Call, other: Call): boolean {
  return one.series === other.series && one.streak === other.streak && one.call === other.call;
}

/** Reads and writes what heartbeats keep in the shared map. Each write throws if the map refuses it. */
export class HeartbeatRecords {
  /** For each heartbeat, the nodes that have had an alert record for it. */
  readonly #alerters = new Map<string, Set<string>>();

  constructor(
    private readonly map: SharedMap,
    private readonly now: () => number,
  ) {
    map.dropEnded();
    this.tidy();
    map.watch(heartbeatSpaces.alert, ({ key }) => this.#noteAlert(key));
  }

  get keys(): string[] {
    return this.map.all(heartbeatSpaces.beat).map(({ key }) => key);
  }

  keysOf(user: string): string[] {
    return this.map.ownedBy(heartbeatSpaces.beat, user).map(({ key }) => key);
  }

  /** Calls back when a heartbeat has a new call, or when some node's alert for it has changed. */
  watch(listener: (key: string, alerter: string | null) => void): void {
    this.map.watch(heartbeatSpaces.beat, ({ key }) => listener(key, null));
    this.map.watch(heartbeatSpaces.alert, ({ key }) => listener(...splitAlertKey(key)));
  }

  beatOf(key: string): Beat | null {
    return parseValue(beatSchema, this.map.get(heartbeatSpaces.beat, key));
  }

  alertsOf(beat: Beat): Alert[] {
    const key = keyOf(beat);
    return [...(this.#alerters.get(key) ?? [])].flatMap((node) => {
      const alert = parseValue(alertSchema, this.map.get(heartbeatSpaces.alert, `${node} ${key}`));
      return alert?.series === beat.series && !alert.withdrawn ? { ...alert, node } : [];
    });
  }

  /** Whether some node has reported that no call followed this one. */
  isMissed(beat: Beat): boolean {
    return this.alertsOf(beat).some((alert) => alert.message !== null && isSameCall(alert, beat));
  }

  /** Returns -1 if no recovery has been reported. */
  recoveredStreakOf(beat: Beat): number {
    const recovery = parseValue(recoverySchema, this.map.get(heartbeatSpaces.recovery, keyOf(beat)));
    return recovery?.series === beat.series ? recovery.streak : -1;
  }

  writeBeat(beat: Beat, durable: () => void): void {
    const expires = this.now() + (beat.done ? 0 : beat.withinMs + beat.keepMs);
    const draft = { key: keyOf(beat), owner: beat.user, value: JSON.stringify(beat), expires, final: false };
    this.map.write({ space: heartbeatSpaces.beat, ...draft }, durable);
  }

  writeAlert(beat: Beat, { node, series, streak, call, message, withdrawn }: Alert): void {
    const value = { series, streak, call, message, withdrawn };
    this.#writeAbout(beat, heartbeatSpaces.alert, `${node} ${keyOf(beat)}`, value);
  }

  writeRecovery(beat: Beat, streak: number): void {
    this.#writeAbout(beat, heartbeatSpaces.recovery, keyOf(beat), { series: beat.series, streak });
  }

  /** Forgets the alerts that the map has dropped. */
  tidy(): void {
    this.#alerters.clear();
    for (const { key } of this.map.all(heartbeatSpaces.alert)) this.#noteAlert(key);
  }

  /** The record outlives the call that it is about. Otherwise that call would be reported again. */
  #writeAbout({ user, withinMs, keepMs }: Beat, space: string, key: string, value: object): void {
    const expires = this.now() + withinMs + keepMs + dayMs;
    const draft = { space, key, owner: `:${user}`, value: JSON.stringify(value), expires, final: false };
    this.map.write(draft, () => {});
  }

  #noteAlert(alertKey: string): void {
    const [key, node] = splitAlertKey(alertKey);
    this.#alerters.set(key, (this.#alerters.get(key) ?? new Set<string>()).add(node));
  }
}

function splitAlertKey(alertKey: string): [key: string, node: string] {
  const space = alertKey.indexOf(" ");
  return [alertKey.slice(space + 1), alertKey.slice(0, space)];
}
