// Runs the real sweep coordinator on simulated fabrics of 128 and 1,024 nodes. It exits 1 if the larger takes a minute.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { type FabricFault, SimulatedFabric } from "../sim/fabric.js";
import { scheduleRail } from "../src/fabric/sweep/schedule.js";

const rails = 8;
const targetSeconds = 60;

function casesFor(nodes: number): Record<string, FabricFault[]> {
  const [node = 0, other = 0] = scheduleRail(nodes).rounds[3]?.[20] ?? [];
  const dead = { kind: "dead", node: 70, rail: 2 } as const;
  return {
    healthy: [],
    "a dead port": [dead],
    "a failed leaf switch": [{ kind: "leaf", node: 64, rail: 3 }],
    "a dead port and a bad pair": [dead, { kind: "pair", node, other, rail: 5 }],
  };
}

/** Each case has a process of its own, so that its peak memory is its own. */
async function measure(nodes: number, name: string): Promise<void> {
  const fabric = new SimulatedFabric(nodes, rails, casesFor(nodes)[name] ?? [], 1);
  const [beforeBytes, startMs] = [process.memoryUsage.rss(), performance.now()];
  const { report } = await fabric.sweep();
  // The time includes this process's real work, which is the coordinator's and the model's.
  const seconds = (fabric.elapsedMs + performance.now() - startMs) / 1000;
  const mebibytes = (process.resourceUsage().maxRSS * 1024 - beforeBytes) / 2 ** 20;
  const cells = [
    nodes,
    name,
    report.suspects.length,
    report.rounds,
    `${report.tested.toLocaleString("en-US")} of ${report.pairs.toLocaleString("en-US")}`,
    `${(fabric.bytes / 1e6).toFixed(0)} MB`,
    `${mebibytes.toFixed(0)} MiB`,
    `${seconds.toFixed(0)} s`,
  ];
  console.log(`| ${cells.join(" | ")} |`);
  if (nodes === 1024 && seconds >= targetSeconds) process.exitCode = 1;
}

const [size, name] = process.argv.slice(2);
if (name) await measure(Number(size), name);
else {
  console.log(
    `\nA sweep of ${rails} rails, simulated. The target is under ${targetSeconds} s at 1,024 nodes.\n`,
  );
  console.log(
    "| nodes | faults | suspects | rounds | paths tested | coordinator's traffic | its added memory | time |",
  );
  console.log(`|${" --- |".repeat(8)}`);
  for (const nodes of [128, 1024]) {
    for (const each of Object.keys(casesFor(nodes))) {
      const { status } = spawnSync(process.execPath, [fileURLToPath(import.meta.url), `${nodes}`, each], {
        stdio: "inherit",
      });
      if (status !== 0) process.exitCode = 1;
    }
  }
}
