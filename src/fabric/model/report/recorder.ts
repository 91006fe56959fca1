import type { Flow } from "../flow.js";
import type { Port } from "../port.js";
import type { Simulation } from "../simulation.js";

const mostSamples = 400;
const mostFlows = 8;

interface Sample {
  /** The deepest queue that any look found since the sample before. */
  queueBytes: number;
  // These count from the start of the run.
  pauses: number;
  deliveredBytes: number;
  flowBytes: number[];
}

/** Series over time, each with a value for each of `timesUs`. */
export interface Recording {
  timesUs: number[];
  queueKiB: number[];
  pausesPerMs: number[];
  totalGbps: number[];
  /** A flow's rate is null while it is not running. */
  flows: { flow: number; gbps: (number | null)[] }[];
}

/** Chooses flows evenly from the first to the last. */
function chooseFlows(count: number, also: number | undefined): number[] {
  const shown = Math.min(count, mostFlows);
  const spread = Array.from({ length: shown }, (_, at) =>
    Math.round((at * (count - 1)) / Math.max(1, shown - 1)),
  );
  return [...new Set([...spread, ...(also === undefined ? [] : [also])])].sort((a, b) => a - b);
}

/** Looks at a simulation at even intervals. The interval doubles as the run goes on, so a long run takes no more room. */
export class Recorder {
  #intervalNs = 1000;
  #samples: Sample[] = [];
  readonly #ports: Port[];
  readonly #chosen: number[];
  readonly #flows = new Map<number, Flow>();

  constructor(
    private readonly simulation: Simulation,
    tracedFlow?: number,
  ) {
    this.#ports = simulation.network.ports.flat().filter(({ isSwitch }) => isSwitch);
    this.#chosen = chooseFlows(simulation.scenario.flows.length, tracedFlow);
  }

  /** When `sample` is to be called next. */
  get dueNs(): number {
    return (this.#samples.length + 1) * this.#intervalNs;
  }

  onStart(index: number, flow: Flow): void {
    if (this.#chosen.includes(index)) this.#flows.set(index, flow);
  }

  sample(): void {
    if (this.#samples.length === mostSamples) this.#thinOut();
    else this.#samples.push(this.#look());
  }

  recording(): Recording {
    const samples = this.#samples;
    const round = (value: number) => Number(value.toPrecision(4));
    const perNs = (total: (sample: Sample) => number, scale: number) =>
      samples.map((sample, at) => {
        const before = samples[at - 1];
        return round((scale * (total(sample) - (before ? total(before) : 0))) / this.#intervalNs);
      });
    const flows = this.#chosen.map((flow, at) => {
      const gbps = perNs(({ flowBytes }) => flowBytes[at] ?? 0, 8);
      const [first, last] = [gbps.findIndex(Boolean), gbps.findLastIndex(Boolean)];
      return { flow, gbps: gbps.map((rate, place) => (place < first || place > last ? null : rate)) };
    });
    return {
      timesUs: samples.map((_, at) => ((at + 1) * this.#intervalNs) / 1000),
      queueKiB: samples.map(({ queueBytes }) => round(queueBytes / 1024)),
      pausesPerMs: perNs(({ pauses }) => pauses, 1e6),
      totalGbps: perNs(({ deliveredBytes }) => deliveredBytes, 8),
      flows,
    };
  }

  #look(): Sample {
    const { pausesSent: pauses, deliveredBytes } = this.simulation.network.world.counters;
    const queueBytes = this.#ports.reduce((most, { queues }) => Math.max(most, queues.bytes), 0);
    const flowBytes = this.#chosen.map((index) => this.#flows.get(index)?.receivedBytes ?? 0);
    return { queueBytes, pauses, deliveredBytes, flowBytes };
  }

  #thinOut(): void {
    this.#samples = this.#samples.flatMap((sample, at) => {
      const before = this.#samples[at - 1];
      return before && at % 2 === 1
        ? { ...sample, queueBytes: Math.max(sample.queueBytes, before.queueBytes) }
        : [];
    });
    this.#intervalNs *= 2;
  }
}
