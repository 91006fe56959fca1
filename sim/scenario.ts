import { defaultTuning } from "../src/daemon/replication/replica.js";
import { Checker } from "./checker.js";
import { SimCluster } from "./cluster.js";
import { createFaults, maxFaultMs } from "./faults.js";
import { checkDelivery, checkEfficiency, checkIdle, checkPresence, checkProgress } from "./final-checks.js";
import { checkConvergence, checkLifetimes, checkNoValueIsFrozen, checkQuietLinkUp } from "./shared-checks.js";
import { SharedWorkload } from "./shared-workload.js";
import { Workload } from "./workload.js";

export interface RunStats {
  accepted: number;
  skipped: number;
  retired: number;
  damaged: number;
  faults: number;
  sharedWrites: number;
  bytes: number;
}

/** Builds a cluster, injects faults while clients send, and then lets it recover. Throws if a check fails. */
export function runSeed(seed: number, trace?: (line: string) => void): RunStats {
  const cluster = new SimCluster(seed, trace);
  const { random, scheduler, nodes } = cluster;
  const checker = new Checker(cluster);
  const workload = new Workload(cluster, checker);
  const sharedWorkload = new SharedWorkload(cluster);
  cluster.checker = checker;
  cluster.maxHopMs = random.logUniform(0.1, 200);
  cluster.maxSyncMs = random.logUniform(1, 200);
  workload.dialOnDemand = random.chance(0.3);
  // With windows of a few messages, a short run reaches states that a real daemon reaches only after megabytes.
  const chunkBytes = Math.round(random.logUniform(200, 4000));
  cluster.tuning = { ...defaultTuning, holeGraceMs: random.logUniform(1000, 100_000) };
  if (random.chance(0.8)) {
    cluster.tuning = {
      ...cluster.tuning,
      chunkBytes,
      bulkWindowBytes: 2 * chunkBytes,
      liveWindowBytes: 4 * chunkBytes,
    };
  }
  const topology = random.pick(["mesh", "star", "chain"] as const);
  const count = random.int(topology === "mesh" ? 2 : 3, 6);
  // With a cap of a few records, writes on both sides of a partition exceed it together.
  cluster.caps = { ...cluster.caps, sharedRecordsPerUser: random.pick([2, 5, 30]) };
  if (random.chance(0.5)) {
    for (let number = 1; number < count; number++)
      if (random.chance(0.5)) cluster.released.add(`node${number}`);
  }
  cluster.build(topology, count, random.int(1, 2));

  // Each seed uses only some kinds of fault, because one kind can hide a bug that another would reveal.
  const faults = Object.entries(createFaults(cluster, workload)).filter(() => random.chance(0.5));
  cluster.trace(
    () =>
      `The cluster is a ${topology} of ${nodes.length} nodes, of which [${[...cluster.released]}] keep no shared state. Its faults are: ${faults.map(([name]) => name).join("; ")}`,
  );
  const faultProbability = faults.length > 0 ? random.logUniform(0.1, 0.6) : 0;
  const maxPauseMs = random.logUniform(100, 10_000);
  let faultCount = 0;
  for (let steps = random.int(20, 100); steps > 0; steps--) {
    const node = random.pick(nodes);
    if (random.chance(faultProbability)) {
      const [name, inject] = random.pick(faults);
      cluster.trace(() => `FAULT at ${node.name}: ${name}`);
      inject(node);
      faultCount++;
    } else workload.sendAtRandom(node);
    if (random.chance(0.4)) sharedWorkload.writeAtRandom(random.pick(nodes));
    scheduler.run(random.logUniform(0.1, maxPauseMs));
    sharedWorkload.checkRevocationsKept();
  }
  scheduler.run(2 * maxFaultMs);

  cluster.trace(() => "The faults have ended.");
  checkConvergence(cluster, sharedWorkload);
  checkNoValueIsFrozen(cluster, sharedWorkload);
  upgrade(cluster);
  checkConvergence(cluster, sharedWorkload);
  checkPresence(cluster);
  checkIdle(cluster);
  checkDelivery(cluster, checker);
  checkEfficiency(cluster, workload);
  checkProgress(cluster, workload);
  checkIdle(cluster);
  checkDelivery(cluster, checker);
  checkQuietLinkUp(cluster);
  checkLifetimes(cluster, sharedWorkload);

  const messages = [...checker.messages.values()];
  return {
    accepted: messages.filter(({ accepted }) => accepted).length,
    skipped: messages.filter(({ skippedBy }) => skippedBy.size > 0).length,
    retired: messages.filter(({ retired }) => retired).length,
    damaged: messages.filter(({ damaged }) => damaged).length,
    faults: faultCount,
    sharedWrites: sharedWorkload.accepted.length,
    bytes: nodes.reduce((sum, { sentBytes }) => sum + sentBytes, 0),
  };
}

/** Restarts the nodes that keep no shared state with the code that does. Only then can the cluster become idle. */
function upgrade({ nodes, released }: SimCluster): void {
  for (const node of nodes) {
    if (!released.delete(node.name)) continue;
    node.crash(false);
    node.boot();
  }
}
