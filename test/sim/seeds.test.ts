import { expect, test } from "vitest";
import { runSeed } from "../../sim/scenario.js";
import { Program } from "../support/program.js";

const simulate = (...args: string[]) => new Program(process.execPath, ["dist/sim/main.js", ...args]).exited;

test("the promises hold for 300 seeds", async () => {
  const { status, stdout, stderr } = await simulate("--seeds", "300");
  expect(stderr).toBe("");
  expect(status).toBe(0);
  const [faults, accepted, skipped, retired, damaged, sharedWrites] = stdout
    .match(/\d+(?= (faults|messages|skipped|retired|damaged|shared))/g)
    .map(Number);
  // A run that did nothing would pass too, so check that it had faults and traffic.
  expect(faults).toBeGreaterThan(3000);
  expect(accepted).toBeGreaterThan(10_000);
  expect(sharedWrites).toBeGreaterThan(3000);
  expect(Math.min(skipped, retired, damaged)).toBeGreaterThan(100);
});

test("a seed replays frame for frame, and another seed differs", () => {
  const traceOf = (seed: number) => {
    const lines = [];
    runSeed(seed, (line) => lines.push(line));
    return lines.join("\n");
  };
  const first = traceOf(7);
  expect(first).toMatch(/FAULT.*"t":"entries"/s);
  expect(traceOf(8)).not.toBe(first);
  expect(traceOf(7)).toBe(first);
});

test("a count that is not a number is refused", async () => {
  const { status, stderr } = await simulate("--seeds", "many");
  expect(status).toBe(1);
  expect(stderr).toContain("Give a whole number");
});
