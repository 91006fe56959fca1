import type { SimNode } from "./node.js";
import { draftOf, type Users } from "./users.js";
import { type Fate, promise, type Witness } from "./witness.js";
import type { World } from "./world.js";

// The promises that hold once the faults have ended.

/** Long enough for a presence record to be refreshed, and for a stale one to expire. */
const presenceMs = 125_000;
const settleMs = 180_000;

export function checkPresence({ timeline, nodes }: World): void {
  timeline.run(presenceMs);
  const list = (people: { user: string; node: string }[]) =>
    String(people.map(({ user, node }) => `${user}@${node}`).sort());
  const present = list(nodes.flatMap(({ name, people }) => people.map((user) => ({ user, node: name }))));
  for (const node of nodes) {
    const { people, hasDuplicateName } = node.replica.directory;
    promise(list(people) === present, "who", () => `${node.name} sees ${list(people)} for ${present}`);
    promise(!hasDuplicateName, "who", () => `${node.name} takes its former self for a namesake`);
    for (const other of nodes) {
      promise(
        other === node || node.starts.get(other.name) === other.start,
        "who",
        () => `${node.name} has an old record of ${other.name}`,
      );
    }
  }
  for (const node of nodes) node.replica.directory.announce({ people: [] });
}

/** With nobody present and nothing to send, no timer runs and no frame moves. */
export function checkIdle({ timeline }: World): void {
  promise(
    timeline.run(settleMs, () => timeline.silent),
    "idle",
    () => "the cluster never comes to rest",
  );
}

export function checkDelivery(world: World, witness: Witness): void {
  const named = (name: string | null) => world.nodes.find((node) => node.name === name) as SimNode;
  const keyed = new Map<string, Fate>();
  for (const fate of witness.fates.values()) {
    const { id, log, seq } = fate;
    const origin = named(log.origin);
    const audience = log.dest === null ? world.nodes : [origin, named(log.dest)];
    const reached = audience.filter(({ disk }) => disk.headOf(log.id) >= seq);
    if (reached.length === 0) {
      promise(!fate.accepted || fate.destroyed, "durable", () => `${id} is lost`);
      continue;
    }
    if (reached.length < audience.length) {
      const unlinked = log.dest !== null && !world.cableBetween(origin, named(log.dest));
      promise(unlinked, "delivered", () => `${id} is only on ${reached.map(({ name }) => name)}`);
      const queued = origin.replica.outbox.nodesWithQueuedMessages().includes(log.dest ?? "");
      promise(queued || !origin.disk.entry(log.id, seq), "delivered", () => `${id} does not show as queued`);
    }
    // Texts repeat only under a once-key, which a replaced disk forgets.
    const key = `${fate.era} ${fate.entry.text}`;
    promise(!keyed.has(key), "once", () => `${id} repeats ${keyed.get(key)?.id}`);
    keyed.set(key, fate);
  }
  for (const { name, replica, links } of world.nodes) {
    const queued = [...links.keys()].some((peer) => replica.outbox.queuedFor(peer.name) > 0);
    promise(
      replica.idle && replica.outbox.peersCaughtUp && !queued,
      "delivered",
      () => `${name} still counts messages as owed`,
    );
  }
}

/** A message crosses the wire once for each node that it reaches, and a wait for them all ends. */
export function checkThrift(world: World, users: Users): void {
  const { nodes, random } = world;
  const fate = sendAndWait(world, users, random.pick(nodes), nodes);
  promise(fate.timesSent === nodes.length - 1, "thrift", () => `${fate.id} was sent ${fate.timesSent} times`);
}

/** The last node is nobody's only way to another. While it is stuck, the rest go on. */
export function checkStuckPeer(world: World, users: Users): void {
  const others = world.nodes.slice(0, -1);
  const stuck = world.nodes.at(-1) as SimNode;
  const sender = world.random.pick(others);
  stuck.process.freeze();
  for (let burst = 0; burst < 8; burst++) {
    users.send(sender, draftOf(`flood ${burst}`.padEnd(1500)));
    world.timeline.run(5);
  }
  sendAndWait(world, users, sender, others);
  stuck.process.thaw();
}

function sendAndWait(world: World, users: Users, sender: SimNode, receivers: SimNode[]): Fate {
  const names = receivers.map(({ name }) => name);
  let arrived = null as Fate | null;
  users.send(sender, draftOf(`last words at ${world.timeline.now}`), (fate) =>
    users.wait(
      sender,
      fate,
      world.random.chance(0.5) ? names : names.length - 1,
      30_000,
      ({ met, missing }) => {
        promise(met, "unhindered", () => `${fate.id} is not confirmed by ${missing}`);
        arrived = fate;
      },
    ),
  );
  world.timeline.run(settleMs, () => arrived !== null);
  promise(arrived, "unhindered", () => `a send on ${sender.name} gets no answer`);
  return arrived;
}
