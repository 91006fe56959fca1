import { CheckFailure } from "./checker.js";
import { SimCluster } from "./cluster.js";
import { reportsOn, SimJob } from "./jobs.js";
import type { SimNode } from "./node.js";

const minuteMs = 60_000;
const yearMs = 365 * 24 * 60 * minuteMs;
const within = { shortestMs: 40_000, longestMs: 2 * minuteMs };
/** Long enough for every watcher to have had its turn. */
const settleMs = within.longestMs + 2 * minuteMs;

/** Runs jobs with heartbeats through faults, and throws unless each was reported exactly as often as it stopped. */
export function runHeartbeatSeed(
  seed: number,
  trace?: (line: string) => void,
): { alerts: number; withdrawn: number } {
  const cluster = new SimCluster(seed, trace);
  const { random, scheduler, nodes } = cluster;
  const topology = random.pick(["mesh", "star", "chain"] as const);
  const count = random.int(3, 7);
  cluster.maxHopMs = random.logUniform(0.1, 50);
  cluster.maxSyncMs = random.logUniform(1, 200);
  if (random.chance(0.25)) cluster.released.add(`node${random.int(2, count - 1)}`);
  cluster.build(topology, count, random.int(1, 2));
  const upgraded = nodes.filter(({ shared }) => shared);
  const hasPartitions = random.chance(0.5);
  const step = (what: string) => cluster.trace(() => `STEP ${what}`);
  step(`a ${topology} of ${count} nodes, of which [${[...cluster.released]}] keep no shared state`);
  scheduler.run(20_000);

  const jobs = Array.from({ length: 8 }, (_, index) => {
    const node = index === 0 ? (nodes.at(-1) as SimNode) : random.pick(upgraded);
    return new SimJob(cluster, node, `job${index}`, random.int(within.shortestMs, within.longestMs));
  });
  const expected = new Map(jobs.map((job) => [job, { alerts: 0, recoveries: 0 }]));
  const live = new Set(jobs);
  scheduler.run(minuteMs);

  function setJob(job: SimJob, running: boolean): void {
    step(`${job.name} on ${job.node.name} ${running ? "resumes" : "stops"}`);
    job.running = running;
    (expected.get(job) as { alerts: number; recoveries: number })[running ? "recoveries" : "alerts"]++;
    if (running) live.add(job);
    else live.delete(job);
  }

  /** Each of these is over well within the shortest period. */
  function briefFault(): void {
    const [node, kind] = [
      random.pick(nodes),
      random.pick(["kill -9", "power cut", "freeze", "restart of all"]),
    ];
    step(`${kind} at ${node.name}`);
    const hit = kind === "restart of all" ? nodes : [node];
    if (kind === "freeze") node.process.freeze();
    else for (const each of hit) each.crash(kind === "power cut");
    scheduler.run(random.logUniform(10, 8000));
    if (kind === "freeze") node.process.thaw();
    else for (const each of hit) each.boot();
    scheduler.run(within.longestMs / 2);
  }

  function setPartition(side: Set<SimNode>): void {
    step(`the links of [${[...side].map(({ name }) => name)}] to the rest are cut`);
    for (const dialler of cluster.diallers) {
      dialler.blocked = side.has(dialler.one) !== side.has(dialler.other);
      if (dialler.blocked) dialler.link?.break();
    }
  }

  for (let episodes = random.int(2, 5); episodes > 0; episodes--) {
    random.pick(nodes).clockErrorMs = random.pick([0, 10 * minuteMs, -10 * minuteMs, yearMs, -yearMs]);
    scheduler.run(minuteMs);
    if (hasPartitions && random.chance(0.7)) setPartition(new Set(nodes.filter(() => random.chance(0.4))));
    const job = random.pick(jobs);
    if (random.chance(0.7)) setJob(job, !live.has(job));
    for (let faults = random.int(0, 2); faults > 0; faults--) briefFault();
    scheduler.run(settleMs);
    setPartition(new Set());
    scheduler.run(minuteMs);
  }

  // The last node is never needed to connect the others.
  const [victim, survivors] = [nodes.at(-1) as SimNode, nodes.slice(0, -1)];
  for (const job of live) {
    if (job.node === victim) setJob(job, false);
    else if (random.chance(0.5)) job.end();
  }
  victim.crash(true);
  scheduler.run(settleMs);

  const total = { alerts: 0, withdrawn: 0 };
  for (const node of survivors) {
    const reports = reportsOn(node);
    for (const [{ name }, wanted] of expected) {
      const { alerts = 0, recoveries = 0, withdrawn = 0 } = reports.get(name) ?? {};
      if (alerts !== wanted.alerts || recoveries !== wanted.recoveries || (withdrawn > 0 && !hasPartitions)) {
        throw new CheckFailure(
          `${node.name} has ${alerts} alerts, ${withdrawn} withdrawn alerts and ${recoveries} recoveries for ${name}, which stopped ${wanted.alerts} times and resumed ${wanted.recoveries} times.`,
        );
      }
      if (node !== survivors[0]) continue;
      total.alerts += alerts;
      total.withdrawn += withdrawn;
    }
  }
  return total;
}
