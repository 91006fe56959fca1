import type { Flow } from "../src/fabric/model/flow.js";
import type { Network } from "../src/fabric/model/network.js";
import { Timer } from "../src/fabric/model/timeline.js";
import { HEADER_BYTES } from "../src/rdma/wire.js";
import type { SimCluster } from "./cluster.js";
import type { SimNode } from "./node.js";

/** A TLS 1.3 record adds 22 bytes, and the RDMA stream adds its own header. */
const overheadBytes = 22 + HEADER_BYTES;
/** The cluster and the network take turns, each for this long. */
const stepNs = 1000;

interface Connection {
  flow: Flow;
  /** What to do when the bytes up to `end` have arrived, in order. */
  arrivals: { end: number; arrive(): void }[];
}

/** Carries a cluster's links over the packet-level model. Each direction of a link is a flow in one priority. */
export class PacketCarrier {
  readonly #connections = new Map<string, Connection>();
  /** How far the network has run. */
  #ns = 0;

  constructor(
    private readonly cluster: SimCluster,
    private readonly network: Network,
    private readonly hostOf: (node: SimNode) => number,
    private readonly priority: number,
  ) {
    cluster.carry = (from, to, bytes, arrive) => {
      const { flow, arrivals } = this.#connectionFor(from, to);
      arrivals.push({ end: flow.bytes + bytes + overheadBytes, arrive });
      flow.write(bytes + overheadBytes);
    };
  }

  /** Runs the cluster and the network together until `done` is true. Returns false if that takes over `ms`. */
  run(ms: number, done: () => boolean): boolean {
    const { timeline } = this.network.world;
    const tick = new Timer(() => {});
    for (const end = this.#ns + ms * 1e6; !done(); ) {
      if (this.#ns >= end) return false;
      this.cluster.scheduler.run(stepNs / 1e6);
      this.#ns += stepNs;
      // This event brings the network's clock up to date even if it is idle.
      timeline.schedule(this.#ns, tick);
      timeline.runUntil(this.#ns);
    }
    return true;
  }

  #connectionFor(from: SimNode, to: SimNode): Connection {
    const key = `${from.name} ${to.name}`;
    const known = this.#connections.get(key);
    if (known) return known;
    const arrivals: Connection["arrivals"] = [];
    const spec = {
      source: this.hostOf(from),
      destination: this.hostOf(to),
      priority: this.priority,
      destinationPort: 7471,
    };
    const { flow } = this.network.open(spec, {
      received: (bytes) => {
        while (arrivals[0] && arrivals[0].end <= bytes)
          this.cluster.scheduler.after(0, (arrivals.shift() as (typeof arrivals)[number]).arrive);
      },
    });
    this.#connections.set(key, { flow, arrivals });
    return { flow, arrivals };
  }
}
