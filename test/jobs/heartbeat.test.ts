import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { expectFailure, jsonLines, launch, silent } from "../cli/shell.js";
import { cableTo } from "../support/cable.js";
import { Cluster, startCluster, startNode, until } from "../support/cluster.js";

const heartbeatsOn = async (node) => (await node.call("heartbeats", {})).heartbeats;
const standing = async (node) => (await node.history("#ops")).filter(({ deleted }) => !deleted);
/** Waits until the node's links are known to keep shared state, so that a call names them as watchers. */
async function untilWatched(node) {
  const probe = { to: "#probe", name: "probe" };
  await until(async () => (await node.call("heartbeat", { ...probe, withinMs: 3_600_000 })).watched);
  await node.call("heartbeat.done", probe);
}

/** A heartbeat that is due later than any before it. Once it is reported, every watcher has had its turn at those. */
async function untilEveryTurnIsOver(node) {
  await node.call("heartbeat", { to: "#marker", name: "marker", withinMs: 8000 });
  await until(async () => (await node.texts("#marker")).length > 0);
}

test("when a job's node is killed, the others report it once, and a restart of the watcher does not repeat it", async () => {
  const [a, b, c] = (await startCluster(3)).nodes;
  await untilWatched(a);
  const job = launch(a, ["rdma-chat", "run", "--heartbeat", "3s", "--label", "train", "ops", "--", "cat"], {
    env: { SLURM_JOB_ID: "42" },
  });
  await until(async () => (await heartbeatsOn(b)).some(({ to }) => to === "#ops"));
  await Promise.all([a.kill(), job.kill()]);
  const alert = await until(async () => (await b.history("#ops"))[0]);
  expect(alert).toMatchObject({
    level: "error",
    text: expect.stringMatching(
      /^No heartbeat from train \[job 42\] .* for 3s\. The last one came through node1 /,
    ),
  });
  await (alert.from.endsWith("node2") ? b : c).restart();
  await a.start();
  await untilEveryTurnIsOver(a);
  for (const node of [a, b, c]) expect(await node.texts("#ops")).toEqual([alert.text]);
});

test("a missed heartbeat is listed, and a call on another node reports the recovery", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  expect(await a.run(["heartbeat", "ops", "nightly backup", "--within", "1s"])).toEqual(silent);
  await until(async () => (await heartbeatsOn(b))[0]?.state === "missed");
  expect((await b.run(["heartbeats"])).stdout).toMatch(/\nmissed +#ops +1s +- .* node1 +nightly backup\n$/);
  for (const node of [b, b]) await node.run(["heartbeat", "ops", "nightly backup", "--within", "1h"]);
  await until(async () => (await heartbeatsOn(a))[0]?.state === "ok");
  expect(await a.run(["heartbeat", "ops", "nightly backup", "--done"])).toEqual(silent);
  await until(async () => (await a.history("#ops")).length > 1);
  expect(await a.history("#ops")).toMatchObject([
    { level: "error", text: expect.stringContaining("nightly backup") },
    { level: "info", text: "The heartbeat from nightly backup is back, through node2." },
  ]);
  expect(jsonLines(await a.run(["heartbeats", "--json"]))).toEqual([]);
});

test("a job that outlives a restart of its daemon, and then ends, leaves only its report", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const job = a.spawn(["run", "--heartbeat", "60s", "ops", "--", "cat"]);
  await until(async () => (await heartbeatsOn(b)).length > 0);
  await a.stop();
  job.child.stdin.end();
  await a.start();
  expect(await job.exited).toEqual(silent);
  await until(async () => (await heartbeatsOn(b)).length === 0);
  expect(await b.texts("#ops")).toEqual([expect.stringMatching(/^done /)]);
});

test("the alert of a partition's far side is deleted when the partition heals", async () => {
  const cluster = new Cluster();
  const far = await cluster.add();
  const cable = await cableTo(far);
  const near = await cluster.add({ peers: [cable.address], args: ["--no-listen"] });
  await untilWatched(near);
  near.spawn(["run", "--heartbeat", "6s", "ops", "--", "cat"]);
  await until(async () => (await heartbeatsOn(far)).some(({ to }) => to === "#ops"));
  cable.cut();
  await until(async () => (await standing(far)).length === 1);
  cable.mend();
  await until(async () => (await near.history("#ops"))[0]?.deleted);
  expect([await standing(near), await standing(far)]).toEqual([[], []]);
});

test("a send-only token can keep a heartbeat, and revoking it silences that", async () => {
  const node = await startNode();
  const { id, token } = await node.call("token.create", { sendOnly: true });
  const client = await node.connect();
  await client.call("authenticate", { token });
  expect(await client.call("heartbeat", { to: "#ops", name: "leaked", withinMs: 5000 })).toEqual({});
  await node.call("token.revoke", { id });
  await untilEveryTurnIsOver(node);
  expect(await node.texts("#ops")).toEqual([]);
});

test("mistakes are refused, and ending an unknown heartbeat says so", async () => {
  const node = await startNode();
  const cases = [
    ["heartbeat ops job", /--within 10m/],
    ["heartbeat ops job --within 10ms", /from 1s to 366d/],
    ["heartbeat ops job --within 1m --done", /do not go together/],
    ["heartbeat node1: job --within 1m", /depends on one node/],
    ["heartbeat ops a\nb --within 1m", /one line/],
    ["run --heartbeat 1m root@node1 -- true", /depends on one node/],
  ];
  for (const [line, words] of cases) expectFailure(await node.run(line.split(" ")), 2, words);
  expectFailure(
    await node.run(["heartbeat", `@${userInfo().username}x`, "job", "--within", "1h"]),
    0,
    /Did you mean/,
  );
  expectFailure(await node.run(["heartbeat", "ops", "typo", "--done"]), 0, /no heartbeat named "typo"/);
});
