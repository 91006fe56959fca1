import type { SimCluster } from "./cluster.js";
import type { Journal } from "./disk.js";
import type { SimNode } from "./node.js";
import type { Workload } from "./workload.js";

const minuteMs = 60_000;
const yearMs = 365 * 24 * 60 * minuteMs;

export type Fault = (node: SimNode) => void;

/** Every fault except a wrong clock ends by itself within this time. */
export const maxFaultMs = 15_000;

/** Returns every kind of fault that a run can inject, by name. */
export function createFaults(cluster: SimCluster, workload: Workload): Record<string, Fault> {
  const { random, scheduler } = cluster;
  const backups = new Map<SimNode, Journal>();
  const later = (run: () => void) => scheduler.after(random.logUniform(5, maxFaultMs), run);
  const pickDialler = (node: SimNode) =>
    random.pick(cluster.diallers.filter(({ one, other }) => one === node || other === node));

  function restart(node: SimNode, powerCut: boolean, whileDown?: () => void): void {
    if (!node.process.alive) return;
    node.crash(powerCut);
    whileDown?.();
    later(() => {
      cluster.trace(() => `${node.name} boots`);
      node.boot();
      workload.retry(node);
      workload.dial(node);
    });
  }

  return {
    "kill -9": (node) => restart(node, false),
    "power cut": (node) => restart(node, true),
    "power cut in mid-send": (node) => {
      workload.sendAtRandom(node, 0.5);
      scheduler.after(random.logUniform(0.1, 2 * cluster.maxSyncMs), () => restart(node, true));
    },
    "power cut everywhere": () => {
      for (const node of cluster.nodes) restart(node, true);
    },
    wipe: (node) => restart(node, true, () => node.replaceDisk([])),
    "back up, or restore": (node) => {
      const backup = backups.get(node);
      if (backup && random.chance(0.7)) restart(node, true, () => node.replaceDisk(backup));
      else backups.set(node, node.disk.journal.slice(0, node.disk.synced));
    },
    "full disk": (node) => {
      node.disk.space = random.pick(["full", "nearly full"] as const);
      later(() => {
        node.disk.space = "free";
      });
    },
    "slow checkpoint": (node) => {
      node.busyUntil = scheduler.now + random.logUniform(5, maxFaultMs);
    },
    "damaged pages": (node) => node.damage(),
    repair: (node) =>
      restart(node, false, () => {
        node.damage();
        node.repair();
      }),
    freeze: ({ process }) => {
      process.freeze();
      later(() => process.thaw());
    },
    "wrong clock": (node) => {
      node.clockErrorMs = random.pick([0, 10 * minuteMs, -10 * minuteMs, yearMs, -yearMs, 300 * yearMs]);
    },
    "short retention": (node) => node.process.handle(() => node.prune(random.int(0, 30))),
    "short retention nearly everywhere": (sparedNode) => {
      for (const node of cluster.nodes)
        if (node !== sparedNode) node.process.handle(() => node.prune(random.int(0, 10)));
    },
    retirement: (node) =>
      node.process.handle(() => {
        if (random.chance(0.5)) node.prune(random.int(0, 5));
        node.retireLogs();
      }),
    "lost link": (node) => pickDialler(node).link?.break(),
    "replaced link": (node) => pickDialler(node).replace(),
    "stalled link": (node) => {
      const { link } = pickDialler(node);
      if (link) link.stalledUntil = scheduler.now + random.logUniform(5, maxFaultMs);
    },
    "dropped bodies": (node) => {
      node.dropsBodiesUntil = scheduler.now + random.logUniform(500, maxFaultMs);
    },
    partition: (node) => {
      const side = new Set([node, ...cluster.nodes.filter(() => random.chance(0.3))]);
      for (const dialler of cluster.diallers.filter(({ one, other }) => side.has(one) !== side.has(other))) {
        dialler.blocked = true;
        dialler.link?.break();
        later(() => {
          dialler.blocked = false;
        });
      }
    },
    "people come and go": (node) => {
      node.people = ["alice", "bob"].filter(() => random.chance(0.5));
      node.process.handle(() => node.replica.directory.announce({ people: node.people }));
    },
  };
}
