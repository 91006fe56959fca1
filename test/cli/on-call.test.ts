import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { codeOf, numbered, sendAll } from "../daemon/probes.js";
import { canSwitchUser, daemonBin, Program, startCluster, startNode, until } from "../support/cluster.js";
import { sh } from "./shell.js";

const sections = readFileSync(new URL("../../docs/on-call.md", import.meta.url), "utf8")
  .split("\n## ")
  .slice(1);
const blocksOf = (text) => Array.from(text.matchAll(/^```sh\n(.*?)^```$/gms), ([, code]) => code);
const incidents = new Map(sections.map((text) => [text.split("\n")[0], blocksOf(text)]));
const tested = [];

/** `run(node, examples)` runs the section's next block as root, with real values in place of its examples. */
function incident(title, check) {
  tested.push(title);
  test(title, async () => {
    const blocks = [...incidents.get(title)];
    await check(async (node, examples = {}) => {
      const values = Object.entries({ alice: "nobody", "sudo ": "", ...examples });
      const script = values.reduce(
        (text, [example, value]) => text.replaceAll(example, value),
        blocks.shift(),
      );
      const outcome = await sh(node, `set -e\n${script}`);
      expect(outcome.status, outcome.stderr).toBe(0);
      return outcome.stdout;
    });
    expect(blocks).toEqual([]);
  });
}

const aliceOn = (node) => node.connect({ user: "nobody" });
const tryToken = async (node, { token }) => codeOf((await node.connect()).call("authenticate", { token }));
const untilToken = (node, token, code) => until(async () => (await tryToken(node, token)) === code);
const liveTexts = async (node, to) =>
  (await node.history(to)).flatMap(({ deleted, text }) => (deleted ? [] : [text]));
const untilLive = (node, to, texts) => until(async () => `${await liveTexts(node, to)}` === `${texts}`);

describe.skipIf(!canSwitchUser)("the page's commands", () => {
  incident("Someone pasted a secret", async (run) => {
    const [a, b] = (await startCluster(2)).nodes;
    const { id } = await (await aliceOn(b)).send("#ops", "hunter2", { wait: true });
    expect(await run(a, { "7k2m9x4qfw3a-1c": id })).toContain(
      `{"id":"${id}","from":"nobody@node2","text":"hunter2"}`,
    );
    await untilLive(b, "#ops", []);
    expect(await b.history("#ops")).toMatchObject([{ id, text: "", deletedBy: "root@node1" }]);
  });

  incident("A job floods a room", async (run) => {
    const [a, b] = (await startCluster(2)).nodes;
    const alice = await aliceOn(b);
    await sendAll(alice, "#ops", numbered("loss", 200));
    await b.call("send", { to: "#ops", text: "who is that?", wait: true });
    expect(await run(a)).toMatch(/^USER.*\nnobody +200 /);
    await untilLive(b, "#ops", ["who is that?"]);
    await until(async () => (await codeOf(alice.send("#probe", "more"))) === "forbidden");
    await run(a);
    await until(async () => (await codeOf(alice.send("#probe", "fixed"))) === "no error");
  });

  incident("A token leaked", async (run) => {
    const [a, b] = (await startCluster(2)).nodes;
    const alice = await aliceOn(b);
    const [leaked, other] = [await alice.call("token.create", {}), await alice.call("token.create", {})];
    const roots = await b.call("token.create", {});
    for (const token of [leaked, other, roots]) await untilToken(a, token, "no error");
    expect(await run(a, { "3v9k2m7q1x4b": leaked.id })).toContain(other.id);
    await untilToken(b, leaked, "forbidden");
    expect(await tryToken(b, other)).toBe("no error");
    await run(a);
    await untilToken(b, other, "forbidden");
    expect(await tryToken(b, roots)).toBe("no error");
  });

  incident("A user left", async (run) => {
    const node = await startNode();
    const alice = await aliceOn(node);
    const token = await alice.call("token.create", {});
    await alice.send("#ops", "goodbye");
    await run(node);
    expect([await tryToken(node, token), await codeOf(alice.send("#ops", "hello"))]).toEqual([
      "forbidden",
      "forbidden",
    ]);
    expect(await liveTexts(node, "#ops")).toEqual(["goodbye"]);
  });

  incident("A node was retired", async (run) => {
    const [a, retired] = (await startCluster(2, { names: ["login1", "gpu07"] })).nodes;
    await retired.call("send", { to: "#ops", text: "last words", wait: true });
    await retired.stop();
    a.setPeers([]);
    await a.reload();
    await a.send("gpu07:", "are you there?");
    await until(async () => (await a.call("peers", {})).peers.every(({ state }) => state !== "up"));
    await run(a);
    expect(await a.call("nodes", {})).toEqual({ nodes: ["login1"] });
    expect(await liveTexts(a)).toEqual(["last words"]);
  });

  incident("The disk is full", async (run) => {
    const node = await startNode({ start: false });
    mkdirSync(node.stateDir);
    const onSmallDisk = [
      "-m",
      "sh",
      "-c",
      'mount -t tmpfs -o size=16m,mode=700 tmpfs "$0" && exec "$@"',
      node.stateDir,
    ];
    const daemon = new Program("unshare", [...onSmallDisk, process.execPath, daemonBin, ...node.flags]);
    await daemon.waitFor(/"event":"ready"/);
    const alice = await aliceOn(node);
    const send = (client) => codeOf(client.send("#ops", randomBytes(100_000).toString("hex")));
    while ((await send(alice)) === "no error");
    expect(await send(alice)).toBe("storage");
    const report = await run(node, { "/var/lib/rdma-chat": `/proc/${daemon.pid}/root${node.stateDir}` });
    expect(report).toMatch(/messages\.db.*^nobody .*MiB/ms);
    await run(node);
    await until(async () => (await send(node)) === "no error");
  });
});

test("every incident on the page is tested", () => {
  expect(tested).toEqual([...incidents.keys()]);
});
