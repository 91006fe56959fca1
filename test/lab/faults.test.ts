import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { until } from "../support/cluster.js";
import { lab, skipsLabOnly } from "../support/lab.js";
import { endWithSuite, LabNode, labPatienceMs, startLabCluster } from "../support/lab-cluster.js";
import { Traffic } from "../support/lab-traffic.js";

const [firstGuest, secondGuest] = lab.guests;

/** Messages flowing both ways between two daemons. */
async function load(one: LabNode, other: LabNode) {
  const [there, back] = [new Traffic(one), new Traffic(other)];
  const crosses = () => Promise.all([there.reach(other), back.reach(one)]);
  await crosses();
  return {
    there,
    back,
    crosses,
    expectWhole: () => Promise.all([there.expectAt(other), back.expectAt(one)]),
  };
}

const linkedOver = (transport: string, one: LabNode, other: LabNode) =>
  Promise.all([
    one.waitForPeer(other, (peer) => peer.transport === transport),
    other.waitForPeer(one, (peer) => peer.transport === transport),
  ]);

/** Waits for the next such record in a daemon's log. */
function nextLog(node: LabNode, event: string) {
  const seen = node.logs.length;
  return () =>
    until(
      () => node.logs.slice(seen).find((record) => record.event === event),
      `${event} on ${node.name}`,
      labPatienceMs,
    );
}

describe.skipIf(skipsLabOnly)("an RDMA link under load", () => {
  let one: LabNode;
  let other: LabNode;
  endWithSuite();
  beforeAll(async () => {
    [one, other] = await startLabCluster(2);
  });
  beforeEach(async () => {
    for (const node of [one, other]) node.explainFailure();
    await linkedOver("rdma", one, other);
  });

  test("lasts through 2% packet loss", async () => {
    const traffic = await load(one, other);
    const [{ since }] = await linkedOver("rdma", one, other);
    const losses = async () => {
      const counters = await Promise.all([one.counters(), other.counters()]);
      return counters.reduce((sum, { retransmits, naksReceived }) => sum + retransmits + naksReceived, 0);
    };
    const before = await losses();
    await Promise.all([firstGuest.setLoss(2), secondGuest.setLoss(2)]);
    await expect.poll(losses).toBeGreaterThan(before + 30);
    await traffic.expectWhole();
    expect((await linkedOver("rdma", one, other))[0].since).toBe(since);
  });

  test("is found dead at both ends within 10 s of a cut cable, and loses nothing", async () => {
    const traffic = await load(one, other);
    const downs = [one, other].map((node) => nextLog(node, "link-down"));
    // Each end is timed by its own guest's clock, which its log uses too.
    const now = async ({ guest }: LabNode) => Number(await guest.run("date +%s%3N"));
    await Promise.all([firstGuest.cutCable(), secondGuest.cutCable()]);
    const cutAt = await Promise.all([one, other].map(now));
    const records = await Promise.all(downs.map((down) => down()));
    for (const [index, { time }] of records.entries()) {
      expect(new Date(time).getTime() - cutAt[index]).toBeLessThan(10_000);
    }
    // One direction is cut a moment before the other, so one end may only hear that the other hung up.
    expect(records.map(({ reason }) => reason).join()).toMatch(/cable/);
    await one.waitForPeer(other, ({ state, queued }) => state === "down" && queued > 0);
    await Promise.all([firstGuest.restoreCable(), secondGuest.restoreCable()]);
    await traffic.expectWhole();
  });

  test("to a frozen peer is dropped, holds up no sender, and loses nothing", async () => {
    const traffic = new Traffic(one);
    await traffic.reach(other);
    const down = nextLog(one, "link-down");
    await other.freeze();
    try {
      // Its adapter goes on acknowledging packets, which must not pass for delivery.
      const waiting = one.call("send", { to: "#ops", text: "anyone?", wait: [other.name], timeoutMs: 2000 });
      await expect(waiting).rejects.toMatchObject({ code: "timeout", data: { missing: [other.name] } });
      expect((await down()).reason).toMatch(/frozen/);
      const { queued } = await one.waitForPeer(other, ({ state }) => state === "down");
      await one.waitForPeer(other, (peer) => peer.queued > queued);
    } finally {
      await other.thaw();
    }
    await traffic.expectAt(other);
    expect(await other.texts("#ops")).toEqual(["anyone?"]);
  });
});

test.skipIf(skipsLabOnly)("auto moves from TCP to RDMA, back and forth, in mid-stream", async () => {
  const [one, other] = [firstGuest, secondGuest].map(
    (guest) => new LabNode(guest, { transport: "auto", args: ["--listen", `0.0.0.0:${guest.port}`] }),
  );
  // As in a host file, the peer goes by its name on the management network.
  one.peers = [`${secondGuest.name}-mgmt:${other.port}`];
  await secondGuest.removeDevice();
  await Promise.all([one.start(), other.start()]);
  const [fallback] = await linkedOver("tcp", one, other);
  expect(fallback).toMatchObject({ device: null, error: expect.stringContaining("RDMA") });
  const traffic = await load(one, other);

  const moves = [
    { move: () => secondGuest.addDevice(), to: "rdma" },
    { move: () => firstGuest.cutCable(), to: "tcp" },
    { move: () => firstGuest.restoreCable(), to: "rdma" },
  ];
  for (const { move, to } of moves) {
    await move();
    await linkedOver(to, one, other);
    await traffic.crosses();
  }
  await traffic.expectWhole();
  const [link] = await linkedOver("rdma", one, other);
  expect(link).toMatchObject({ address: other.address, device: firstGuest.device, error: null });
  expect(await firstGuest.run(`ss -Htn state established dst ${secondGuest.plainAddress}`)).toBe("");
});
