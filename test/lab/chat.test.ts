import { randomBytes } from "node:crypto";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { until } from "../support/cluster.js";
import { lab, labOnly } from "../support/lab.js";
import { type LabNode, labPatienceMs, startLabCluster } from "../support/lab-cluster.js";
import { expectSameLines } from "../support/same-lines.js";

describe("three daemons with --transport rdma", () => {
  let nodes: LabNode[];
  beforeAll(async () => {
    nodes = await startLabCluster(3);
  });
  beforeEach(() => {
    for (const node of nodes) node.explainFailure();
  });

  const others = (node: LabNode) => nodes.filter((other) => other !== node);
  const linkTo = (node: LabNode, other: LabNode) =>
    node.waitForPeer(other, ({ state, transport }) => state === "up" && transport === "rdma");
  const relinked = (node: LabNode) =>
    Promise.all(others(node).flatMap((other) => [linkTo(node, other), linkTo(other, node)]));

  test("messages go in every direction, through the RDMA port and no TCP socket", async () => {
    const before = await Promise.all(nodes.map((node) => node.counters()));
    const sendings = nodes.map(async (node) => {
      expect(
        await node.run(["send", "--wait", "--timeout", "3m", "ops", `hello from ${node.name}`]),
      ).toMatchObject({ status: 0, stderr: "" });
      // A message for one node is never relayed, so it proves the link between the two.
      for (const { name } of others(node)) {
        await node.call("send", {
          to: `${name}:`,
          text: `${node.name} to ${name}`,
          wait: true,
          timeoutMs: labPatienceMs,
        });
      }
    });
    await Promise.all(sendings);

    const room = await nodes[0].texts("#ops");
    expect(room.toSorted()).toEqual(nodes.map(({ name }) => `hello from ${name}`));
    for (const [index, node] of nodes.entries()) {
      expect(await node.texts("#ops")).toEqual(room);
      const direct = (await node.texts()).filter((text) => text.endsWith(` to ${node.name}`));
      expect(direct.sort()).toEqual(others(node).map(({ name }) => `${name} to ${node.name}`));
      for (const other of others(node))
        expect(await linkTo(node, other)).toMatchObject({ device: node.guest.device, error: null });

      for (const counter of ["sentPackets", "receivedPackets"]) {
        await expect
          .poll(async () => (await node.counters())[counter])
          .toBeGreaterThan(before[index][counter]);
      }
      const sockets = await node.guest.run("ss --tcp --all --numeric --processes; rdma resource show qp");
      const own = sockets
        .split("\n")
        .filter((line) => new RegExp(`pid[= ]${node.process.pid}\\b`).test(line));
      expect(own).toEqual(others(node).map(() => expect.stringMatching(/type RC state RTS/)));
    }
  });

  test("1 MiB and a burst of 4,000 arrive whole with no RNR event, though the receiver stops for 3 s", async () => {
    const [sender, receiver] = nodes;
    const rnrEvents = () =>
      Promise.all(
        [sender, receiver].map(async (node) => {
          const { rnrSent, rnrReceived } = await node.counters();
          return [rnrSent, rnrReceived];
        }),
      );
    const before = await rnrEvents();
    if (lab.emulated) expect(before.flat()).not.toContain(null);
    const { since } = await linkTo(sender, receiver);
    const received = async () => (await receiver.call("status", {})).store.messages;
    const receivedBefore = await received();

    const large = () => randomBytes(768 * 1024).toString("base64");
    const burst = Array.from({ length: 4000 }, (_, index) => `line ${index}`);
    const texts = [large(), ...burst.slice(0, 2000), large(), ...burst.slice(2000)];
    const to = `${receiver.name}:`;
    const earlier = (await receiver.history(to)).length;
    const send = (part: string[]) => Promise.all(part.map((text) => sender.send(to, text)));

    await send(texts.slice(0, 2001));
    await until(async () => (await received()) > receivedBefore, "the burst to begin", labPatienceMs);
    // The second large message is several times the receiver's ring, and meets a process that posts nothing.
    const { pid } = receiver.process;
    const pause = await receiver.guest.spawn(`kill -STOP ${pid}; echo stopped; sleep 3; kill -CONT ${pid}`);
    await pause.waitFor("stopped");
    const { id } = (await send(texts.slice(2001))).at(-1);
    expect(await pause.exited).toMatchObject({ status: 0, stderr: "" });
    await sender.call("wait", { id, timeoutMs: labPatienceMs });

    expectSameLines(
      (await receiver.arrivals(to, earlier + texts.length)).slice(earlier),
      texts,
      receiver.name,
    );
    expect(await received()).toBe(receivedBefore + texts.length);
    expect(await rnrEvents()).toEqual(before);
    expect((await linkTo(sender, receiver)).since, "the link has lasted").toBe(since);
  });

  labOnly("after the device is removed and added, links come back and missed messages arrive", async () => {
    const [first, , victim] = nodes;
    await victim.guest.removeDevice();
    await first.waitForPeer(victim, ({ state }) => state !== "up");
    await victim.waitForPeer(first, ({ state, error }) => state !== "up" && /RDMA device/.test(error));
    await first.send("#device", "from outside");
    await victim.send("#device", "from inside");

    await victim.guest.addDevice();
    await relinked(victim);
    for (const node of nodes)
      expect((await node.arrivals("#device", 2)).sort()).toEqual(["from inside", "from outside"]);
    await expect
      .poll(async () => (await victim.call("status", {})).listening)
      .toEqual([{ transport: "rdma", address: victim.address }]);
  });

  // Last, because a daemon that a test starts ends with that test.
  test("after kill -9 and a restart, links come back and missed messages arrive", async () => {
    const [first, second, victim] = nodes;
    await victim.send("#kill", "last words");
    await victim.kill();
    await first.waitForPeer(victim, ({ state }) => state !== "up");
    await first.send(`${victim.name}:`, "for you alone");
    await second.send("#kill", "while you were away");

    await victim.start();
    await relinked(victim);
    for (const node of nodes)
      expect((await node.arrivals("#kill", 2)).sort()).toEqual(["last words", "while you were away"]);
    await expect.poll(() => victim.texts(`${victim.name}:`)).toContain("for you alone");
  });
});
