import { Command, InvalidArgumentError } from "commander";
import { playSeed, type UsageCounters } from "./scenario.js";
import { restartStar } from "./star.js";
import { BrokenPromise } from "./witness.js";

function wholeNumber(least: number) {
  return (text: string): number => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

function playSeeds(first: number, count: number, trace: boolean): void {
  const total: UsageCounters = { accepted: 0, skipped: 0, faults: 0, bytes: 0 };
  for (let seed = first; seed < first + count; seed++) {
    try {
      const tally = playSeed(seed, trace ? console.log : undefined);
      for (const key of Object.keys(total) as (keyof UsageCounters)[]) total[key] += tally[key];
    } catch (error) {
      console.error(`Seed ${seed} fails:`, error instanceof BrokenPromise ? error.message : error);
      console.error(`Replay it with: npm run sim -- --seed ${seed} --trace`);
      process.exitCode = 1;
      return;
    }
    if (process.stderr.isTTY && !trace) process.stderr.write(`seed ${seed}\r`);
  }
  console.log(
    `Seeds ${first} to ${first + count - 1} pass: ${total.faults} faults, ${total.accepted} messages accepted, ` +
      `${total.skipped} skipped after pruning, ${total.bytes} bytes of frames.`,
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

const { seed, seeds, trace, star } = new Command("npm run sim --")
  .description("Runs the replication core through seeded faults, and checks its promises.")
  .option("--seed <n>", "the first seed; without --seeds, the only one", wholeNumber(0))
  .option("--seeds <n>", "how many seeds (default: 10000)", wholeNumber(1))
  .option("--trace", "print every fault, frame and commit")
  .option(
    "--star <nodes...>",
    "instead, restart stars of these sizes and print the cost",
    (text, counts: number[] = []) => [...counts, wholeNumber(5)(text)],
  )
  .parse()
  .opts<{ seed?: number; seeds?: number; trace?: true; star?: number[] }>();

if (star) measureStars(star);
else playSeeds(seed ?? 1, seeds ?? (seed === undefined ? 10_000 : 1), trace ?? false);
