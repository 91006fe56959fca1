import { type Checker, check, type TrackedMessage } from "./checker.js";
import type { SimCluster } from "./cluster.js";
import type { SimNode } from "./node.js";
import { draftOf, type Workload } from "./workload.js";

// These checks run after the faults have ended.

/** This is long enough for a presence record to be refreshed, and for a stale one to expire. */
const presenceMs = 125_000;
const settleMs = 180_000;

export function checkPresence({ scheduler, nodes }: SimCluster): void {
  scheduler.run(presenceMs);
  const list = (people: { user: string; node: string }[]) =>
    String(people.map(({ user, node }) => `${user}@${node}`).sort());
  const present = list(nodes.flatMap(({ name, people }) => people.map((user) => ({ user, node: name }))));
  for (const node of nodes) {
    const { people, hasDuplicateName } = node.replica.directory;
    check(
      list(people) === present,
      "presence",
      () => `${node.name} lists [${list(people)}] as present, but should list [${present}].`,
    );
    check(
      !hasDuplicateName,
      "presence",
      () => `${node.name} mistakes its own earlier start for another node with the same name.`,
    );
    for (const other of nodes) {
      check(
        other === node || node.knownStarts.get(other.name) === other.start,
        "presence",
        () => `${node.name} has an outdated record of ${other.name}.`,
      );
    }
  }
  for (const node of nodes) node.replica.directory.announce({ people: [] });
}

/** When nobody is present and there is nothing to send, no timer may run and no frame may be sent. */
export function checkIdle({ scheduler }: SimCluster): void {
  check(
    scheduler.run(settleMs, () => scheduler.empty),
    "idle",
    () => "The cluster never became idle.",
  );
}

/** Every message must have reached each node that it is for, unless it is still queued or its disks were replaced. */
export function checkDelivery(cluster: SimCluster, checker: Checker): void {
  const named = (name: string | null) => cluster.nodes.find((node) => node.name === name) as SimNode;
  const messagesByText = new Map<string, TrackedMessage>();
  for (const message of checker.messages.values()) {
    const { id, log, seq } = message;
    const origin = named(log.origin);
    const recipients = log.dest === null ? cluster.nodes : [origin, named(log.dest)];
    const reached = recipients.filter(({ disk }) => disk.headOf(log.id) >= seq);
    if (reached.length === 0) {
      check(
        !message.accepted || message.destroyed,
        "durability",
        () => `${id} was accepted, but no node has it.`,
      );
      continue;
    }
    if (reached.length < recipients.length && !message.retired) {
      const unlinked = log.dest !== null && !cluster.diallerBetween(origin, named(log.dest));
      check(unlinked, "delivery", () => `${id} reached only ${reached.map(({ name }) => name)}.`);
      const queued = origin.replica.outbox.nodesWithQueuedMessages().includes(log.dest ?? "");
      check(
        queued || !origin.disk.entry(log.id, seq),
        "delivery",
        () => `${id} has not been delivered, but does not show as queued.`,
      );
    }
    // Only a retry with a once-key repeats a text. It may be stored twice only if a replaced disk lost the key.
    const key = `${message.diskGeneration} ${message.entry.text}`;
    check(
      !messagesByText.has(key),
      "duplicates",
      () => `${id} is a duplicate of ${messagesByText.get(key)?.id}.`,
    );
    messagesByText.set(key, message);
  }
  for (const { name, replica, links } of cluster.nodes) {
    const queued = [...links.keys()].some((peer) => replica.outbox.queuedFor(peer.name) > 0);
    check(
      replica.idle && replica.outbox.peersCaughtUp && !queued,
      "delivery",
      () => `${name} still has messages waiting to be written or sent.`,
    );
  }
}

/** A message must cross the wire once for each node that it reaches, and a wait for all of them must succeed. */
export function checkEfficiency(cluster: SimCluster, workload: Workload): void {
  const { nodes, random } = cluster;
  const message = sendAndWait(cluster, workload, random.pick(nodes), nodes);
  check(
    message.timesSent === nodes.length - 1,
    "efficiency",
    () => `${message.id} was sent ${message.timesSent} times to reach ${nodes.length - 1} nodes.`,
  );
}

/** While one node is frozen, the others must carry on. It freezes the last node, because no route depends on that one. */
export function checkProgress(cluster: SimCluster, workload: Workload): void {
  const others = cluster.nodes.slice(0, -1);
  const stuck = cluster.nodes.at(-1) as SimNode;
  const sender = cluster.random.pick(others);
  stuck.process.freeze();
  for (let burst = 0; burst < 8; burst++) {
    workload.send(sender, draftOf(`flood ${burst}`.padEnd(1500)));
    cluster.scheduler.run(5);
  }
  sendAndWait(cluster, workload, sender, others);
  stuck.process.thaw();
}

function sendAndWait(
  cluster: SimCluster,
  workload: Workload,
  sender: SimNode,
  receivers: SimNode[],
): TrackedMessage {
  const names = receivers.map(({ name }) => name);
  let arrived = null as TrackedMessage | null;
  workload.send(sender, draftOf(`last words at ${cluster.scheduler.now}`), (message) =>
    workload.wait(
      sender,
      message,
      cluster.random.chance(0.5) ? names : names.length - 1,
      30_000,
      ({ met, missing }) => {
        check(met, "progress", () => `${message.id} was not confirmed by ${missing}.`);
        arrived = message;
      },
    ),
  );
  cluster.scheduler.run(settleMs, () => arrived !== null);
  check(arrived, "progress", () => `A send on ${sender.name} got no answer.`);
  return arrived;
}
