import { Command, InvalidArgumentError } from "commander";
import { modes } from "../src/fabric/model/modes.js";
import { modeNames } from "../src/fabric/model/scenario.js";
import { nearestRank } from "../src/text/percentile.js";
import { CheckFailure } from "./checker.js";
import { runHeartbeatSeed } from "./heartbeat-scenario.js";
import { chatDuringIncast } from "./incast.js";
import { type RunStats, runSeed } from "./scenario.js";
import { restartStar } from "./star.js";

function wholeNumber(min: number) {
  return (text: string): number => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= min) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${min} or more.`);
  };
}

function reportFailure(error: unknown, seed: number, mode = ""): void {
  console.error(`Seed ${seed} fails:`, error instanceof CheckFailure ? error.message : error);
  console.error(`Replay it with: npm run sim -- ${mode}--seed ${seed} --trace`);
  process.exitCode = 1;
}

function runSeeds(first: number, count: number, trace: boolean): void {
  const total: RunStats = {
    accepted: 0,
    skipped: 0,
    retired: 0,
    damaged: 0,
    faults: 0,
    sharedWrites: 0,
    bytes: 0,
  };
  for (let seed = first; seed < first + count; seed++) {
    try {
      const stats = runSeed(seed, trace ? console.log : undefined);
      for (const key of Object.keys(total) as (keyof RunStats)[]) total[key] += stats[key];
    } catch (error) {
      reportFailure(error, seed);
      return;
    }
    if (process.stderr.isTTY && !trace) process.stderr.write(`seed ${seed}\r`);
  }
  console.log(
    `Seeds ${first} to ${first + count - 1} pass: ${total.faults} faults, ${total.accepted} messages accepted, ` +
      `${total.skipped} skipped, ${total.retired} retired, ${total.damaged} damaged, ${total.sharedWrites} shared writes, ${total.bytes} bytes of frames.`,
  );
}

function runHeartbeatSeeds(first: number, count: number, trace: boolean): void {
  const total = { alerts: 0, withdrawn: 0 };
  for (let seed = first; seed < first + count; seed++) {
    try {
      const { alerts, withdrawn } = runHeartbeatSeed(seed, trace ? console.log : undefined);
      total.alerts += alerts;
      total.withdrawn += withdrawn;
    } catch (error) {
      reportFailure(error, seed, "--heartbeats ");
      return;
    }
  }
  console.log(
    `Seeds ${first} to ${first + count - 1} pass: ${total.alerts} alerts stand, and ${total.withdrawn} were withdrawn.`,
  );
}

function measureStars(counts: number[]): void {
  const size = (bytes: number | null) =>
    bytes === null ? "-" : `${Math.round(bytes / 1024).toLocaleString("en")} KiB`;
  console.log("| nodes | converged after | leaf traffic | leaf memory | hub traffic | hub memory |");
  console.log("| --- | --- | --- | --- | --- | --- |");
  for (const count of counts) {
    const { convergedMs, hub, leaf } = restartStar(count);
    const costs = [leaf, hub].flatMap(({ wireBytes, memoryBytes }) => [size(wireBytes), size(memoryBytes)]);
    console.log(`| ${[count, `${(convergedMs / 1000).toFixed(1)} s`, ...costs].join(" | ")} |`);
  }
}

function measureIncast(seed: number): void {
  const cases = ["no incast", "the jobs' class", "its own class"] as const;
  console.log(`| the fabric uses | ${cases.join(" | ")} |\n|${" --- |".repeat(4)}`);
  for (const mode of modeNames) {
    const cells = cases.map((traffic) => {
      const times = chatDuringIncast(mode, traffic, undefined, seed);
      const [median, longest] = [50, 100].map((rank) =>
        Math.round(nearestRank(times, rank) ?? 0).toLocaleString("en"),
      );
      return `${median} µs, at most ${longest}`;
    });
    console.log(`| ${[modes[mode].title, ...cells].join(" | ")} |`);
  }
}

const { seed, seeds, trace, star, heartbeats, incast } = new Command("npm run sim --")
  .description("Runs the replication code through random faults, and checks that it keeps its promises.")
  .option("--seed <n>", "start at this seed, and run only this one unless --seeds is given", wholeNumber(0))
  .option("--seeds <n>", "run this many seeds (default: 10000)", wholeNumber(1))
  .option("--trace", "print every fault, frame and commit")
  .option("--heartbeats", "run jobs with heartbeats, and check their alerts")
  .option("--incast", "instead of running seeds, print what an incast does to chat on the packet-level model")
  .option(
    "--star <nodes...>",
    "instead of running seeds, restart stars of these sizes and print what that costs",
    (text, counts: number[] = []) => [...counts, wholeNumber(5)(text)],
  )
  .parse()
  .opts<{ seed?: number; seeds?: number; trace?: true; star?: number[]; heartbeats?: true; incast?: true }>();

if (star) measureStars(star);
else if (incast) measureIncast(seed ?? 1);
else
  (heartbeats ? runHeartbeatSeeds : runSeeds)(
    seed ?? 1,
    seeds ?? (seed === undefined ? 10_000 : 1),
    trace ?? false,
  );
