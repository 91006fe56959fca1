import { check } from "./checker.js";
import { SimCluster } from "./cluster.js";
import { checkIdle } from "./final-checks.js";
import type { SimNode } from "./node.js";
import { draftOf } from "./workload.js";

const hubs = 4;

interface NodeCost {
  /** The bytes sent and received, from the restart until the cluster is idle. */
  wireBytes: number;
  /** The memory that replication holds when idle. It is null unless Node runs with --expose-gc. */
  memoryBytes: number | null;
}

export interface StarReport {
  /** The simulated time until every node has every message. */
  convergedMs: number;
  hub: NodeCost;
  leaf: NodeCost;
}

/** Gives each node of a star a message that no other has, cuts the power to all, and measures how they catch up. */
export function restartStar(count: number, seed = 1): StarReport {
  const cluster = new SimCluster(seed);
  const { nodes, scheduler } = cluster;
  cluster.build("star", count, hubs);
  for (const dialler of cluster.diallers) dialler.blocked = true;
  let accepted = 0;
  for (const { name, replica } of nodes) {
    replica.publish(draftOf(`${name} is going down`.padEnd(100, ".")), () => accepted++);
  }
  scheduler.run(1000, () => accepted === count);

  for (const node of nodes) node.crash(true);
  for (const node of nodes) node.boot();
  for (const dialler of cluster.diallers) dialler.blocked = false;
  const restartedAt = scheduler.now;
  let complete = 0;
  const converged = scheduler.run(60_000, () => {
    while (nodes[complete]?.disk.logs.size === count) complete++;
    return complete === count;
  });
  check(converged, "delivery", () => `${nodes[complete]?.name} still lacks messages after a minute.`);
  const convergedMs = scheduler.now - restartedAt;
  checkIdle(cluster);
  for (const { name, knownStarts, disk } of nodes) {
    check(
      knownStarts.size === count - 1,
      "presence",
      () => `${name} knows only ${knownStarts.size} of the other nodes.`,
    );
    for (const { id, origin } of disk.logs.values()) {
      check(
        disk.entry(id, 1)?.text.startsWith(`${origin} `),
        "integrity",
        () => `${name}'s copy of log ${id} differs from the original.`,
      );
    }
  }
  return { convergedMs, hub: costOf(nodes.slice(0, hubs)), leaf: costOf(nodes.slice(hubs)) };
}

/** Measures memory by dropping the replicas and seeing how much is freed, so the simulated disks are not counted. */
function costOf(nodes: SimNode[]): NodeCost {
  const before = memoryInUse();
  for (const node of nodes) Object.assign(node, { replica: null, shared: null });
  const after = memoryInUse();
  return {
    wireBytes: nodes.reduce((sum, node) => sum + node.sentBytes + node.receivedBytes, 0) / nodes.length,
    memoryBytes: before === null || after === null ? null : (before - after) / nodes.length,
  };
}

function memoryInUse(): number | null {
  if (!globalThis.gc) return null;
  // The second collection waits for the first to have freed its array buffers.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
