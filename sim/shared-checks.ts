import type { SharedMap } from "../src/daemon/shared-state/shared-map.js";
import { check } from "./checker.js";
import type { SimCluster } from "./cluster.js";
import { checkIdle } from "./final-checks.js";
import type { SimNode } from "./node.js";
import { dayMs, type SharedWorkload, tokenLifeMs, topicKeys } from "./shared-workload.js";

// These checks of the shared state run after the faults have ended.

const convergeMs = 45_000;
const spreadMs = 5000;
const yearMs = 365 * dayMs;
const wrongClocks = [0, yearMs, -yearMs, 300 * yearMs];

const keepers = ({ nodes }: SimCluster) => nodes.filter(({ shared }) => shared);
const mapOf = ({ shared }: SimNode) => shared?.map as SharedMap;

/** Describes the records themselves, so that a wrong digest cannot hide a difference. */
function contentsOf(node: SimNode): string {
  const records = ["topic", "token"].flatMap((space) => mapOf(node).all(space));
  return String(
    records
      .map(({ key, version, value, final }) => `${key} ${version} ${value?.slice(0, 20)} ${final}`)
      .sort(),
  );
}

/** Runs for up to `ms`, and returns whether the condition came true. */
function soon({ scheduler }: SimCluster, ms: number, condition: () => boolean): boolean {
  const end = scheduler.now + ms;
  while (!condition() && scheduler.now < end) scheduler.run(250);
  return condition();
}

function checkAgreement(cluster: SimCluster): void {
  const nodes = keepers(cluster);
  check(
    soon(cluster, convergeMs, () => new Set(nodes.map(contentsOf)).size === 1),
    "convergence",
    () => `The shared maps differ.${nodes.map((node) => `\n${node.name} has ${contentsOf(node)}`).join("")}`,
  );
}

/** All nodes must hold the same records, and no accepted write may be lost unless its node's disk was replaced. */
export function checkConvergence(cluster: SimCluster, workload: SharedWorkload): void {
  checkAgreement(cluster);
  workload.checkRevocationsKept();
  for (const { record, node, diskGeneration } of workload.accepted) {
    if (diskGeneration !== node.diskGeneration) continue;
    const now = mapOf(node).get(record.space, record.key);
    if (record.final) check(now?.final, "revocation", () => `${record.key} was revoked, and has come back.`);
    check(
      now?.final || (now && now.version >= record.version),
      "convergence",
      () => `A write to ${record.key} is lost.`,
    );
  }
}

/** Whatever the clocks say, each node in turn can change a value, and all the others see it within seconds. */
export function checkNoValueIsFrozen(cluster: SimCluster, workload: SharedWorkload): void {
  const nodes = keepers(cluster);
  const key = cluster.random.pick(topicKeys);
  for (const writer of nodes) {
    writer.clockErrorMs = cluster.random.pick(wrongClocks);
    const value = workload.setTopic(writer, key);
    check(
      soon(cluster, spreadMs, () => nodes.every((node) => mapOf(node).get("topic", key)?.value === value)),
      "frozen-value",
      () => `${writer.name} set topic ${key}, but not every node shows the new value.`,
    );
  }
}

/** When two nodes that agree link again, each must send one digest and nothing else. The cluster must be idle. */
export function checkQuietLinkUp(cluster: SimCluster): void {
  const sent = () =>
    cluster.nodes.reduce((sum, { shared }) => sum + (shared?.replica.status().sentBodies ?? 0), 0);
  const before = sent();
  cluster.random.pick(cluster.diallers).replace();
  checkIdle(cluster);
  check(
    sent() - before === 2,
    "quiet-link",
    () => `A link between nodes that agree carried ${sent() - before} bodies.`,
  );
}

/**
 * One node is backed up, then a token is revoked and a topic removed. The clocks jump for nearly as long as the token
 * lasts, and the backup is restored. Neither may come back. Once their time has really passed, both must be dropped.
 */
export function checkLifetimes(cluster: SimCluster, workload: SharedWorkload): void {
  const { random, nodes, scheduler } = cluster;
  const setClocks = (errors: number[]) => {
    for (const node of nodes) node.clockErrorMs = random.pick(errors);
  };
  const passDays = (days: number, errors: number[]) => {
    for (let left = days; left > 0; left -= 6) {
      scheduler.run(Math.min(left, 6) * dayMs);
      setClocks(errors);
      for (const node of nodes) mapOf(node).tidy();
      if (errors.length > 1) workload.checkRevocationsKept();
    }
  };
  const token = workload.createToken(random.pick(nodes), "carol");
  workload.setTopic(random.pick(nodes), "old");
  checkIdle(cluster);
  const restored = random.pick(nodes);
  const backup = [...restored.disk.journal];
  setClocks(wrongClocks);
  workload.revoke(random.pick(nodes), token);
  workload.setTopic(random.pick(nodes), "old", true);
  checkIdle(cluster);
  workload.checkRevocationsKept();
  passDays(tokenLifeMs / dayMs - 1, wrongClocks);

  restored.people = [];
  restored.crash(true);
  restored.replaceDisk(backup);
  restored.boot();
  checkAgreement(cluster);
  check(mapOf(restored).get("token", token)?.final, "revocation", () => `A restore brought ${token} back.`);
  check(
    !mapOf(restored).get("topic", "old")?.value,
    "removal",
    () => "A restore brought a removed topic back.",
  );

  checkIdle(cluster);
  passDays(42, [400 * yearMs]);
  for (const node of nodes) {
    const left = [
      ...mapOf(node).all("token"),
      ...mapOf(node)
        .all("topic")
        .filter(({ value }) => value === null),
    ];
    check(left.length === 0, "removal", () => `${node.name} never drops ${left.map(({ key }) => key)}.`);
  }
}
