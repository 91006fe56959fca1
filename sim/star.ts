import { checkIdle } from "./aftermath.js";
import type { SimNode } from "./node.js";
import { draftOf } from "./users.js";
import { promise } from "./witness.js";
import { World } from "./world.js";

const hubs = 4;

interface Cost {
  /** Sent and received, from the restart until the cluster is at rest. */
  wireBytes: number;
  /** The replication core's, at rest. Null unless Node runs with --expose-gc. */
  memoryBytes: number | null;
}

export interface StarReport {
  /** Simulated time until every node has every message. */
  convergedMs: number;
  hub: Cost;
  leaf: Cost;
}

/** Every node of a star has a message that no other has. All lose power at once, start, and catch up. */
export function restartStar(count: number, seed = 1): StarReport {
  const world = new World(seed);
  const { nodes, timeline } = world;
  world.build("star", count, hubs);
  for (const cable of world.cables) cable.cut = true;
  let accepted = 0;
  for (const { name, replica } of nodes) {
    replica.publish(draftOf(`${name} is going down`.padEnd(100, ".")), () => accepted++);
  }
  timeline.run(1000, () => accepted === count);

  for (const node of nodes) node.crash(true);
  for (const node of nodes) node.boot();
  for (const cable of world.cables) cable.cut = false;
  const restartedAt = timeline.now;
  let complete = 0;
  const converged = timeline.run(60_000, () => {
    while (nodes[complete]?.disk.logs.size === count) complete++;
    return complete === count;
  });
  promise(converged, "delivered", () => `${nodes[complete]?.name} lacks messages after a minute`);
  const convergedMs = timeline.now - restartedAt;
  checkIdle(world);
  for (const { name, starts, disk } of nodes) {
    promise(starts.size === count - 1, "who", () => `${name} knows ${starts.size} other nodes`);
    for (const { id, origin } of disk.logs.values()) {
      promise(disk.entry(id, 1)?.text.startsWith(`${origin} `), "whole", () => `${name} has another ${id}`);
    }
  }
  return { convergedMs, hub: costOf(nodes.slice(0, hubs)), leaf: costOf(nodes.slice(hubs)) };
}

/** Memory is what comes free when the cores are dropped, which leaves out the simulated disks. */
function costOf(nodes: SimNode[]): Cost {
  const before = memoryInUse();
  for (const node of nodes) Object.assign(node, { replica: null });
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
