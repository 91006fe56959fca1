import { randomBytes } from "node:crypto";
import { ChatError } from "../../errors.js";
import { nearest } from "../../fabric/survey/neighbours.js";
import { type Cluster, Coordinator, type SweepOptions } from "../../fabric/sweep/coordinator.js";
import { limits } from "../../limits.js";
import type { PathReport, SweepReport } from "../../protocol/model/fabric.js";

const localTimeoutMs = 60_000;

export interface Sweep {
  coordinator: Pick<Coordinator, "progress" | "stop">;
  local: boolean;
  finished: Promise<{ report: SweepReport; paths: PathReport[] }>;
}

/** Starts the sweeps that this node coordinates, one of each sort at a time. */
export class Sweeps {
  #whole: Sweep | undefined;
  #local: { sweep: Sweep; endedMs?: number } | undefined;

  constructor(
    private readonly node: string,
    private readonly cluster: Cluster,
  ) {}

  start(options: Pick<SweepOptions, "nodes" | "tos" | "bandwidth">, timeoutMs: number): Sweep {
    if (this.#whole) {
      throw new ChatError(
        "limit",
        `A sweep from ${this.node} is running. Only one runs at a time, so try again when it has ended.`,
      );
    }
    this.#whole = this.#run({ ...options, local: false }, timeoutMs, () => {
      this.#whole = undefined;
    });
    return this.#whole;
  }

  /** Callers share a local sweep that is running, and get the last one again if it has only just ended. */
  startLocal(nodes: string[], tos: number | null): { sweep: Sweep; repeated: boolean } {
    const { sweep: last, endedMs } = this.#local ?? {};
    if (last && (endedMs === undefined || performance.now() - endedMs < limits.localSweepEveryMs))
      return { sweep: last, repeated: endedMs !== undefined };
    const options = { nodes: nearest(this.node, nodes), tos, bandwidth: false, local: true };
    const sweep = this.#run(options, localTimeoutMs, () => {
      this.#local = { sweep, endedMs: performance.now() };
    });
    this.#local = { sweep };
    return { sweep, repeated: false };
  }

  #run(options: Omit<SweepOptions, "node" | "sweep">, timeoutMs: number, onEnd: () => void): Sweep {
    const sweep = randomBytes(16).toString("hex");
    const coordinator = new Coordinator(this.cluster, { ...options, node: this.node, sweep });
    const deadline = setTimeout(() => coordinator.stop("timeout"), timeoutMs);
    const renewals = setInterval(() => void coordinator.renew(), limits.sweepLeaseMs / 4);
    const finished = coordinator
      .run()
      .then(({ report, paths }) => ({ report: { ...report, time: new Date().toISOString() }, paths }))
      .finally(() => {
        clearTimeout(deadline);
        clearInterval(renewals);
        onEnd();
      });
    // The client that would hear of a failure may have left.
    finished.catch(() => {});
    return { coordinator, local: options.local, finished };
  }
}
