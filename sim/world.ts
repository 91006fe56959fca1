import { defaultTuning, type Tuning } from "../src/daemon/replication/replica.js";
import { Cable } from "./cable.js";
import { SimNode } from "./node.js";
import { Random } from "./random.js";
import { Timeline } from "./timeline.js";
import type { Witness } from "./witness.js";

export type Topology = "mesh" | "star" | "chain";

/** A simulated cluster. */
export class World {
  readonly timeline = new Timeline();
  readonly random: Random;
  readonly nodes: SimNode[] = [];
  readonly cables: Cable[] = [];
  tuning: Tuning = defaultTuning;
  slowestHopMs = 1;
  slowestSyncMs = 5;
  witness: Witness | null = null;

  constructor(
    seed: number,
    private readonly trace?: (line: string) => void,
  ) {
    this.random = new Random(seed);
  }

  /** In a star the first nodes are the hubs, and every node names them all. */
  build(topology: Topology, count: number, hubs: number): void {
    for (let index = 0; index < count; index++) {
      const node = new SimNode(`node${index + 1}`, this);
      const peers = { mesh: this.nodes, star: this.nodes.slice(0, hubs), chain: this.nodes.slice(-1) };
      for (const peer of peers[topology]) this.cables.push(new Cable(peer, node, this));
      this.nodes.push(node);
    }
  }

  cableBetween(one: SimNode, other: SimNode): Cable | undefined {
    return this.cables.find((cable) =>
      [one, other].every((node) => node === cable.one || node === cable.other),
    );
  }

  note(line: () => string): void {
    this.trace?.(`${this.timeline.now.toFixed(2).padStart(10)} ${line()}`);
  }
}
