import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { Program } from "../support/program.js";

const bugs = [
  {
    bug: "a send is answered before its fsync",
    file: "committer.js",
    right: "this.#answers.push(answer);",
    wrong: "answer.done(answer.outcome);",
    failedCheck: "durability",
  },
  {
    bug: "a message with a once-key is forwarded before its fsync",
    file: "committer.js",
    right: "if (firstKeyed >= 0)",
    wrong: "if (false)",
    failedCheck: "duplicates",
  },
  {
    bug: "a producer's retry is taken for a new send",
    file: "sequencer.js",
    right: "if (refusal)",
    wrong: "if (refusal && !once.number)",
    failedCheck: "duplicates",
  },
  {
    bug: "a stamp trusts the clock",
    file: "sequencer.js",
    right: "this.#highestStamp + 1",
    wrong: "0",
    failedCheck: "causality",
  },
  {
    bug: "a sender's newest log is served first",
    file: "feed.js",
    right: "one.born - other.born",
    wrong: "other.born - one.born",
    failedCheck: "order",
  },
  {
    bug: "a gap is skipped though another peer can fill it",
    file: "feed-receiver.js",
    right: "Math.min(...ahead",
    wrong: "Math.max(...ahead",
    failedCheck: "gaps",
  },
  {
    bug: "a held message is never forwarded",
    file: "replica.js",
    right: "this.#feedSender.forwardFromStore(log)",
    wrong: "{}",
    failedCheck: "delivery|idle",
  },
  {
    bug: "a stuck peer is sent everything",
    file: "feed-sender.js",
    right: "caughtUp && fits",
    wrong: "caughtUp",
    failedCheck: "flow-control",
  },
  {
    bug: "a retired log's tombstone is ignored",
    file: "retired-logs.js",
    right: "this.logStore.findTombstone(id)",
    wrong: "null",
    failedCheck: "pruning",
    // An earlier seed finds this bug as a cluster that never becomes idle, which takes long.
    firstSeed: 5,
  },
  {
    bug: "a refill runs past the end of its hole",
    file: "log.js",
    right: "hole ? hole.first - 1 : log.#refill.end",
    wrong: "0",
    failedCheck: "duplicates|gaps",
  },
  {
    bug: "a lost change to the shared map is not followed by a digest",
    file: "../shared-state/gossip.js",
    right: "this.#digestTimer.within(digestDelayMs);",
    wrong: "",
    failedCheck: "convergence",
  },
  {
    bug: "a digest is not flooded again across released relays",
    file: "../shared-state/flooder.js",
    right: "this.map.index.size > 0",
    wrong: "false",
    failedCheck: "convergence",
  },
  {
    bug: "a shared record's version trusts the clock",
    file: "../shared-state/shared-map.js",
    right: "(before?.record.version ?? 0) + 1",
    wrong: "0",
    failedCheck: "frozen-value",
  },
  {
    bug: "a newer write beats a revocation",
    file: "../shared-state/record.js",
    right: "one.final !== other.final",
    wrong: "false",
    failedCheck: "revocation",
  },
  {
    bug: "a clock that jumps ahead ends a revocation's life",
    file: "../shared-state/lifetimes.js",
    right: "this.#offsetMs + this.clock.elapsed()",
    wrong: "this.clock.now()",
    failedCheck: "revocation",
  },
  {
    bug: "a removal is kept for only a day",
    file: "../shared-state/lifetimes.js",
    right: "30 * dayMs",
    wrong: "dayMs",
    failedCheck: "removal",
  },
  {
    bug: "nodes that agree compare their buckets",
    file: "../shared-state/puller.js",
    right: "digest === this.map.index.digest || this.#covered.has(digest)",
    wrong: "false",
    failedCheck: "quiet-link",
  },
];

/** Copies the built code, changes one line of replication, and returns the path of the copy's simulator. */
function plant(file: string, right: string, wrong: string): string {
  const root = tempDir();
  for (const part of ["sim", "src"]) {
    cpSync(join("dist", part), join(root, part), { recursive: true });
  }
  symlinkSync(resolve("node_modules"), join(root, "node_modules"));
  writeFileSync(join(root, "package.json"), '{"type":"module"}');
  const path = join(root, "src/daemon/replication", file);
  const parts = readFileSync(path, "utf8").split(right);
  expect(parts, `${file} should hold "${right}" once`).toHaveLength(2);
  writeFileSync(path, parts.join(wrong));
  return join(root, "sim/main.js");
}

test.each(bugs)("the simulator notices: $bug", async ({ file, right, wrong, failedCheck, firstSeed = 1 }) => {
  const main = plant(file, right, wrong);
  const found = await new Program(process.execPath, [main, "--seed", `${firstSeed}`, "--seeds", "1000"])
    .exited;
  expect(found.status).toBe(1);
  expect(found.stderr).toMatch(new RegExp(`^Seed \\d+ fails: (${failedCheck}): `));

  const [, seed] = found.stderr.match(/Replay it with: npm run sim -- --seed (\d+)/);
  const replayed = await new Program(process.execPath, [main, "--seed", seed]).exited;
  expect(replayed.stderr).toBe(found.stderr);
});
