import { Dcqcn } from "./dcqcn.js";
import { Hpcc } from "./hpcc.js";
import { LineRate } from "./line-rate.js";
import type { PathFacts, RateControl } from "./rate-control.js";
import type { ModeName, Settings } from "./scenario.js";
import { plainSizes } from "./wire.js";

export interface Mode {
  title: string;
  headerBytes: number;
  ackBytes: number;
  /** How many switches' telemetry a packet has room for. */
  stampedSwitches: number;
  /** Whether a change of rate moves the packet that is due next, and not only those after it. */
  retimes: boolean;
  newControl(settings: Settings, path: PathFacts): RateControl;
}

export const modes: Record<ModeName, Mode> = {
  pfc: {
    title: "PFC alone",
    ...plainSizes,
    stampedSwitches: 0,
    retimes: false,
    newControl: (_, { lineRate }) => new LineRate(lineRate),
  },
  dcqcn: {
    title: "DCQCN",
    ...plainSizes,
    stampedSwitches: 0,
    retimes: false,
    newControl: (settings, { lineRate }) => new Dcqcn(settings, lineRate),
  },
  hpcc: {
    title: "HPCC",
    headerBytes: 90,
    ackBytes: 88,
    stampedSwitches: 5,
    retimes: true,
    newControl: (settings, path) => new Hpcc(settings, path),
  },
};
