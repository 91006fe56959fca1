import { limits } from "../../limits.js";

interface SpaceRules {
  /** How many times the usual caps each owner has. */
  capFactor: number;
  /** Whether a record's life also runs while the daemon is stopped, because a stale one does more harm than a lost one. */
  perishable: boolean;
}

export const heartbeatSpaces = {
  beat: "heartbeat",
  alert: "heartbeat-alert",
  recovery: "heartbeat-recovery",
} as const;

const heartbeatFactor = limits.heartbeatsPerUser / limits.sharedRecordsPerUser;
const usual: SpaceRules = { capFactor: 1, perishable: false };
const special = new Map<string, SpaceRules>([
  [heartbeatSpaces.beat, { capFactor: heartbeatFactor, perishable: true }],
  // Several watchers may each have an alert for one heartbeat.
  [heartbeatSpaces.alert, { capFactor: 4 * heartbeatFactor, perishable: true }],
  [heartbeatSpaces.recovery, { capFactor: 4 * heartbeatFactor, perishable: true }],
]);

export const rulesOf = (space: string): SpaceRules => special.get(space) ?? usual;
