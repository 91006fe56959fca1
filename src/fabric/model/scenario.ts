// What a simulation is given. Times are in nanoseconds, sizes in bytes, and rates in bits a second.

export const modeNames = ["pfc", "dcqcn", "hpcc"] as const;
export type ModeName = (typeof modeNames)[number];

export const priorities = 8;

export interface LinkSpec {
  ends: [number, number];
  rate: number;
  delayNs: number;
  /** The chance that a packet is lost, in either direction. */
  loss: number;
}

/** Nodes are numbered from 0. Those that are not switches are hosts, and each host has at most one link. */
export interface Topology {
  nodes: number;
  switches: ReadonlySet<number>;
  links: readonly LinkSpec[];
}

export interface FlowSpec {
  source: number;
  destination: number;
  priority: number;
  destinationPort: number;
  bytes: number;
  startNs: number;
}

/** A switch marks no packet while its queue is below `minBytes`, a share `maxShare` at `maxBytes`, and all beyond that. */
export interface Marking {
  minBytes: number;
  maxBytes: number;
  maxShare: number;
}

/** The settings whose usual values depend on the mode. */
export interface ModeSettings {
  mode: ModeName;
  marksPackets: boolean;
  hasWindow: boolean;
  windowFollowsRate: boolean;
  acksIgnorePauses: boolean;
  additiveIncrease: number;
  hyperIncrease: number;
  reactsToEveryAck: boolean;
  telemetryUnit: number;
}

export interface Settings extends ModeSettings {
  payloadBytes: number;
  bufferBytes: number;
  stopNs: number;
  /** Whether all flows use the window and the round trip of the longest path, instead of their own. */
  usesLongestPath: boolean;
  isPaced: boolean;
  minRate: number;
  markingAt(rate: number): Marking;
  alphaIntervalNs: number;
  decreaseIntervalNs: number;
  increaseIntervalNs: number;
  alphaGain: number;
  fastRecoverySteps: number;
  alwaysClampsTarget: boolean;
  targetUse: number;
  additiveSteps: number;
}

export interface Scenario {
  topology: Topology;
  flows: readonly FlowSpec[];
  settings: Settings;
}

const rateBased = {
  hasWindow: false,
  windowFollowsRate: false,
  acksIgnorePauses: true,
  additiveIncrease: 20e6,
  hyperIncrease: 200e6,
  reactsToEveryAck: false,
  telemetryUnit: 1,
};

export const modeSettings: Record<ModeName, ModeSettings> = {
  pfc: { ...rateBased, mode: "pfc", marksPackets: false },
  dcqcn: { ...rateBased, mode: "dcqcn", marksPackets: true },
  hpcc: {
    mode: "hpcc",
    marksPackets: true,
    hasWindow: true,
    windowFollowsRate: true,
    acksIgnorePauses: false,
    additiveIncrease: 40e6,
    hyperIncrease: 40e6,
    reactsToEveryAck: true,
    telemetryUnit: 4,
  },
};

export function defaultSettings(mode: ModeName): Settings {
  return {
    ...modeSettings[mode],
    payloadBytes: 1000,
    bufferBytes: 32 * 2 ** 20,
    stopNs: Number.POSITIVE_INFINITY,
    usesLongestPath: true,
    isPaced: true,
    minRate: 1e9,
    markingAt: (rate) => ({ minBytes: (4e5 * rate) / 100e9, maxBytes: (16e5 * rate) / 100e9, maxShare: 0.2 }),
    alphaIntervalNs: 1000,
    decreaseIntervalNs: 4000,
    increaseIntervalNs: 300_000,
    alphaGain: 1 / 256,
    fastRecoverySteps: 1,
    alwaysClampsTarget: false,
    targetUse: 0.95,
    additiveSteps: 0,
  };
}

/** Another mode brings its own usual settings, and keeps the rest. */
export function inMode(scenario: Scenario, mode: ModeName): Scenario {
  const { settings } = scenario;
  return mode === settings.mode
    ? scenario
    : { ...scenario, settings: { ...settings, ...modeSettings[mode] } };
}
