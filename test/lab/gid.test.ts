// Other people's jobs name a GID by its index, so nothing of ours may keep a removed address's index taken.
import { describe, expect, test } from "vitest";
import { lab, skipsLabOnly } from "../support/lab.js";
import { LabNode } from "../support/lab-cluster.js";
import { connectError, echo, startEcho, stopServer, useRemotes } from "./library/remote.js";

const [first, second] = lab.guests;
const address = `${first.address}/24 dev eth0`;

/** The indexes at which the first guest's IPv4 address has a GID. */
async function gidIndexes() {
  const listing = await first.run(`ibv_devinfo -v -d ${first.device}`);
  return [...listing.matchAll(/GID\[ *(\d+)\]:\s+::ffff:([\d.]+)/g)]
    .filter(([, , ip]) => ip === first.address)
    .map(([, index]) => Number(index));
}

/** The rdma_cm ids that are tied to that address. Each of them holds its GID. */
async function holders() {
  const ids = await first.run("rdma resource show cm_id");
  return ids.split("\n").filter((line) => line.includes(`src-addr ${first.address}:`));
}

/**
 * Removes the address, adds it again, and expects it at its old index. An address that comes back before the
 * program has had a turn does move, so this waits in between, until the kernel shows no holder and `released` resolves.
 */
async function flap(released = async () => {}) {
  const before = await gidIndexes();
  expect(before).toHaveLength(1);
  expect(await holders()).not.toEqual([]);
  first.undoLater(`ip address replace ${address}`);
  await first.run(`ip address delete ${address}`);
  await expect.poll(holders).toEqual([]);
  await released();
  await first.run(`ip address add ${address}`);
  await expect.poll(gidIndexes).toEqual(before);
}

describe.skipIf(skipsLabOnly)("an address that is removed and added again keeps its GID index", () => {
  test.each([
    ["a bound listener", first.address],
    ["a wildcard listener", "0.0.0.0"],
  ])("under a daemon with %s, a link and discovery, which links again", async (_, host) => {
    const one = new LabNode(first, { args: ["--discover", "--listen", `${host}:${first.port}`] });
    const other = new LabNode(second, { args: ["--discover"] });
    await Promise.all([one.start(), other.start()]);
    await one.waitForLinks(other);
    const events = (name) => one.logs.filter(({ event }) => event === name);
    await expect.poll(() => events("discovering")).toHaveLength(1);

    const downs = events("link-down").length;
    await flap(() => expect.poll(() => events("link-down").length).toBeGreaterThan(downs));
    // Heartbeats would end the link too, but many seconds later.
    expect(events("link-down").at(-1).reason).toMatch(/address was removed/);
    await one.call("send", { to: "#ops", text: "back again", wait: [other.name], timeoutMs: 120_000 });
    await expect.poll(() => events("discovering")).toHaveLength(2);
    await expect
      .poll(() => first.run("rdma resource show cm_id"))
      .toMatch(new RegExp(`state LISTEN .*src-addr ${host}:${first.port}`));
  });

  describe("under the library", () => {
    const [a, b] = useRemotes([first, second]);

    test("with an idle listener, which listens again", async () => {
      const port = await startEcho(a, first.address);
      await flap();
      await expect.poll(() => connectError(b, { host: first.address, port })).toBeNull();
      expect(await echo(b, { host: first.address, port })).toBe("hello");
      await stopServer(a);
    });

    test("with attempts to reach a silent host", async () => {
      await second.cutCable();
      await first.run("ip neighbour flush dev eth0");
      await a.run(
        ({ rdma, kept }, options) => {
          kept.errors = [];
          // Each attempt gives up after a few seconds, so they overlap.
          const dial = () => rdma.connect(options).on("error", ({ message }) => kept.errors.push(message));
          kept.dialling = setInterval(dial, 500);
        },
        { host: second.address, port: second.port, localAddress: first.address },
      );
      await expect.poll(holders).not.toEqual([]);
      await flap(() => a.run(({ kept }) => clearInterval(kept.dialling)));
      expect(await a.run(({ kept }) => kept.errors.join())).toContain("was removed from its interface");
    });

    test("with queue pairs made by hand and in worker threads, while another address goes on working", async () => {
      const port = await startEcho(b);
      await b.run(({ kept }) => {
        kept.sockets = [];
        kept.server.on("connection", (socket) => kept.sockets.push(socket));
      });
      await a.run(
        async ({ rdma, kept, once, require }, to, host6) => {
          const pair = rdma.createQueuePair();
          pair.connect(pair.local);
          const datagrams = rdma.createDatagramQueuePair();
          await datagrams.send("to myself", datagrams.local);
          const source = `const { parentPort, workerData } = require("node:worker_threads");
            import("rdma-chat/rdma").then(({ connect }) => connect(workerData, () => parentPort.postMessage(null))
              .on("error", (error) => parentPort.postMessage(error.code)));`;
          const { Worker } = require("node:worker_threads");
          const worker = new Worker(source, { eval: true, workerData: to });
          await once(worker, "message");
          kept.other = rdma.connect({ ...to, host: host6 });
          await once(kept.other, "connect");
          kept.ends = Promise.all([
            ...[pair, datagrams].map(async ({ closed }) => (await closed).code),
            once(worker, "message").then(([code]) => code),
          ]);
        },
        { host: second.address, port },
        second.address6,
      );
      await flap(async () =>
        expect(await a.run(({ kept }) => kept.ends)).toEqual(Array(3).fill("EADDRNOTAVAIL")),
      );
      expect(
        await a.run(async ({ kept, readAll }) => String(await readAll(kept.other.end("unharmed")))),
      ).toBe("unharmed");
      // Nothing can be sent from an address that has gone, so the server was not told of the worker's end.
      await b.run(({ kept }) => {
        for (const socket of kept.sockets) socket.destroy();
      });
      await stopServer(b);
    });
  });
});
