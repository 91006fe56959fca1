import type { Journal } from "./disk.js";
import type { SimNode } from "./node.js";
import type { Users } from "./users.js";
import type { World } from "./world.js";

const minuteMs = 60_000;
const yearMs = 365 * 24 * 60 * minuteMs;

export type Fault = (node: SimNode) => void;

/** Everything that can go wrong. Each fault but a wrong clock ends by itself, within `longestFaultMs`. */
export const longestFaultMs = 15_000;

export function faultsOf(world: World, users: Users): Record<string, Fault> {
  const { random, timeline } = world;
  const backups = new Map<SimNode, Journal>();
  const later = (run: () => void) => timeline.after(random.scale(5, longestFaultMs), run);
  const someCable = (node: SimNode) =>
    random.pick(world.cables.filter(({ one, other }) => one === node || other === node));

  function restart(node: SimNode, power: boolean, journal?: Journal): void {
    if (!node.process.alive) return;
    node.crash(power);
    if (journal) node.replaceDisk(journal);
    later(() => {
      world.note(() => `${node.name} boots`);
      node.boot();
      users.retry(node);
      users.dial(node);
    });
  }

  return {
    "kill -9": (node) => restart(node, false),
    "power cut": (node) => restart(node, true),
    "power cut in mid-send": (node) => {
      users.chat(node, 0.5);
      timeline.after(random.scale(0.1, 2 * world.slowestSyncMs), () => restart(node, true));
    },
    "power cut everywhere": () => {
      for (const node of world.nodes) restart(node, true);
    },
    wipe: (node) => restart(node, true, []),
    "back up, or restore": (node) => {
      const backup = backups.get(node);
      if (backup && random.chance(0.7)) restart(node, true, backup);
      else backups.set(node, node.disk.journal.slice(0, node.disk.synced));
    },
    "full disk": (node) => {
      node.disk.full = true;
      later(() => {
        node.disk.full = false;
      });
    },
    freeze: ({ process }) => {
      process.freeze();
      later(() => process.thaw());
    },
    "wrong clock": (node) => {
      node.clockErrorMs = random.pick([0, 10 * minuteMs, -10 * minuteMs, yearMs, -yearMs, 300 * yearMs]);
    },
    "short retention": (node) => node.process.handle(() => node.prune(random.int(0, 30))),
    "short retention nearly everywhere": (spared) => {
      for (const node of world.nodes)
        if (node !== spared) node.process.handle(() => node.prune(random.int(0, 10)));
    },
    "lost link": (node) => someCable(node).link?.break(),
    "replaced link": (node) => someCable(node).replace(),
    "stalled link": (node) => {
      const { link } = someCable(node);
      if (link) link.stalledUntil = timeline.now + random.scale(5, longestFaultMs);
    },
    partition: (node) => {
      const side = new Set([node, ...world.nodes.filter(() => random.chance(0.3))]);
      for (const cable of world.cables.filter(({ one, other }) => side.has(one) !== side.has(other))) {
        cable.cut = true;
        cable.link?.break();
        later(() => {
          cable.cut = false;
        });
      }
    },
    "people come and go": (node) => {
      node.people = ["alice", "bob"].filter(() => random.chance(0.5));
      node.process.handle(() => node.replica.directory.announce({ people: node.people }));
    },
  };
}
