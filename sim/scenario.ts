import { defaultTuning } from "../src/daemon/replication/replica.js";
import { checkDelivery, checkIdle, checkPresence, checkStuckPeer, checkThrift } from "./aftermath.js";
import { faultsOf, longestFaultMs } from "./faults.js";
import { Users } from "./users.js";
import { Witness } from "./witness.js";
import { World } from "./world.js";

export interface UsageCounters {
  accepted: number;
  skipped: number;
  faults: number;
  bytes: number;
}

/** Plays one seed: a cluster, a storm of faults under traffic, then calm. Throws if a promise breaks. */
export function playSeed(seed: number, trace?: (line: string) => void): UsageCounters {
  const world = new World(seed, trace);
  const { random, timeline, nodes } = world;
  const witness = new Witness(world);
  const users = new Users(world, witness);
  world.witness = witness;
  world.slowestHopMs = random.scale(0.1, 200);
  world.slowestSyncMs = random.scale(1, 200);
  users.dialsOnDemand = random.chance(0.3);
  // Windows of a few messages bring a short run to the states that take megabytes in service.
  const chunkBytes = Math.round(random.scale(200, 4000));
  if (random.chance(0.8)) {
    world.tuning = {
      ...defaultTuning,
      chunkBytes,
      bulkWindowBytes: 2 * chunkBytes,
      liveWindowBytes: 4 * chunkBytes,
    };
  }
  const topology = random.pick(["mesh", "star", "chain"] as const);
  world.build(topology, random.int(topology === "mesh" ? 2 : 3, 6), random.int(1, 2));

  // Each seed has only some kinds of fault, since one kind can hide what another would show.
  const faults = Object.entries(faultsOf(world, users)).filter(() => random.chance(0.5));
  world.note(() => `a ${topology} of ${nodes.length}, with ${faults.map(([name]) => name).join("; ")}`);
  const faultShare = faults.length > 0 ? random.scale(0.1, 0.6) : 0;
  const longestPauseMs = random.scale(100, 10_000);
  let faultCount = 0;
  for (let steps = random.int(20, 100); steps > 0; steps--) {
    const node = random.pick(nodes);
    if (random.chance(faultShare)) {
      const [name, strike] = random.pick(faults);
      world.note(() => `FAULT at ${node.name}: ${name}`);
      strike(node);
      faultCount++;
    } else users.chat(node);
    timeline.run(random.scale(0.1, longestPauseMs));
  }
  timeline.run(2 * longestFaultMs);

  world.note(() => "calm");
  checkPresence(world);
  checkIdle(world);
  checkDelivery(world, witness);
  checkThrift(world, users);
  checkStuckPeer(world, users);
  checkIdle(world);
  checkDelivery(world, witness);

  const fates = [...witness.fates.values()];
  return {
    accepted: fates.filter(({ accepted }) => accepted).length,
    skipped: fates.filter(({ skippedBy }) => skippedBy.size > 0).length,
    faults: faultCount,
    bytes: nodes.reduce((sum, { sentBytes }) => sum + sentBytes, 0),
  };
}
