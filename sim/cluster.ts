import { defaultTuning, type Tuning } from "../src/daemon/replication/replica.js";
import type { Caps } from "../src/daemon/shared-state/caps.js";
import { limits } from "../src/limits.js";
import { Random } from "../src/random.js";
import type { Checker } from "./checker.js";
import { SimDialler } from "./network.js";
import { SimNode } from "./node.js";
import { Scheduler } from "./scheduler.js";

export type Topology = "mesh" | "star" | "chain";

/** Everything in one run: the nodes, the network between them, simulated time and the source of randomness. */
export class SimCluster {
  readonly scheduler = new Scheduler();
  readonly random: Random;
  readonly nodes: SimNode[] = [];
  readonly diallers: SimDialler[] = [];
  tuning: Tuning = defaultTuning;
  caps: Caps = limits;
  /** The names of the nodes that, like release 0.1.0, keep no shared state and only relay its bodies. */
  readonly released = new Set<string>();
  maxHopMs = 1;
  maxSyncMs = 5;
  /** The longest that a daemon takes to get round to deferred work, such as a commit. */
  maxDeferMs = 2;
  /** If this is set, it takes bytes from one node to another, in order, in place of a random delay. */
  carry: ((from: SimNode, to: SimNode, bytes: number, arrive: () => void) => void) | null = null;
  checker: Checker | null = null;

  constructor(
    seed: number,
    private readonly onTrace?: (line: string) => void,
  ) {
    this.random = new Random(seed);
  }

  /** Adds `count` nodes. In a star, the first `hubs` nodes are the hubs, and every node has all of them as peers. */
  build(topology: Topology, count: number, hubs: number): void {
    for (let index = 0; index < count; index++) {
      const node = new SimNode(`node${index + 1}`, this);
      const peers = { mesh: this.nodes, star: this.nodes.slice(0, hubs), chain: this.nodes.slice(-1) };
      for (const peer of peers[topology]) this.diallers.push(new SimDialler(peer, node, this));
      this.nodes.push(node);
    }
  }

  diallerBetween(one: SimNode, other: SimNode): SimDialler | undefined {
    return this.diallers.find((dialler) =>
      [one, other].every((node) => node === dialler.one || node === dialler.other),
    );
  }

  /** `line` is a function, so that a run without tracing never builds the text. */
  trace(line: () => string): void {
    this.onTrace?.(`${this.scheduler.now.toFixed(2).padStart(10)} ${line()}`);
  }
}
