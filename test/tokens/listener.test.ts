import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, test } from "vitest";
import { preambles, readPreamble } from "../../src/auth/preamble.js";
import { connectWithPsk } from "../../src/auth/psk-tls.js";
import { pskOf, signConnection } from "../../src/auth/token-keys.js";
import { dialServer } from "../../src/client/remote-dial.js";
import { download, upload } from "../../src/client/transfer.js";
import { limits } from "../../src/limits.js";
import { Cluster, cleanUp, freePort, startNode, type TestNode, until } from "../support/cluster.js";
import { addressOf, authenticated, failure, remote, remoteWith, serving, speakOn } from "./support.js";

const someToken = `rct_000000000000_${"0".repeat(64)}`;
const clientsOf = async (node: TestNode) => (await node.call("status", {})).clients;

/** Connects as a remote client, and goes no further than the preambles. */
async function greet(node: TestNode, localAddress = "127.0.0.1") {
  const socket = connect({ ...addressOf(node), localAddress }).on("error", () => {});
  cleanUp(() => void socket.destroy());
  socket.write(preambles.token);
  expect(await readPreamble(socket)).toBe(preambles.token);
  return socket;
}

test("each kind of server that cannot be used says why", async () => {
  const [off, insecure] = [await startNode(), await startNode({ ...serving, keys: "insecure" })];
  const other = createServer((socket) => socket.on("error", () => {}).end("SSH-2.0-OpenSSH\r\n"));
  const silent = createServer((socket) => socket.on("error", () => {}));
  const rude = createServer((socket) => socket.destroy());
  for (const server of [other, silent, rude]) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    cleanUp(() => void server.close());
  }
  for (const [port, exitStatus, text, timeoutMs] of [
    [off.port, 3, "--remote-clients"],
    [insecure.port, 1, "runs with --insecure"],
    [other.address().port, 3, "is not rdma-chatd"],
    [silent.address().port, 3, "no reply in 50ms", 50],
    [rude.address().port, 3, "No daemon answers"],
    [await freePort(), 3, "nothing listens there"],
  ]) {
    const error = await failure(dialServer({ host: "127.0.0.1", port }, someToken, { timeoutMs }));
    expect([error.exitStatus, error.message]).toEqual([exitStatus, expect.stringContaining(text)]);
  }
  expect(insecure.logText).toContain("No remote client can connect");
  for (const asking of [() => insecure.call("token.create", {}), () => authenticated(insecure, someToken)])
    expect((await failure(asking())).data).toEqual({ tokenRefused: "insecure" });
  expect((await off.call("status", {})).warnings).toEqual([]);
});

test("what a node stores of a token is not enough to log in, even with an earlier signature", async () => {
  const node = await startNode(serving);
  const { id, token } = await node.call("token.create", {});
  const secure = async () => connectWithPsk(await greet(node), id, pskOf(token));
  const answerTo = async (socket, signature) => {
    const { call } = speakOn(socket);
    socket.write(signature);
    return call("status", {}).catch(({ code }) => code);
  };
  const genuine = await secure();
  const signature = signConnection(genuine, token);
  expect(await answerTo(genuine, signature)).toMatchObject({ node: "node1" });
  expect(await answerTo(await secure(), signature)).toBe("no_daemon");
  expect(await answerTo(await secure(), randomBytes(64))).toBe("no_daemon");
  await until(() => node.logs.some(({ event }) => event === "client-refused"));
  expect(node.logs.filter(({ event }) => event === "client-refused")).toHaveLength(1);
});

test("clients that never log in are bounded, and keep out neither a peer nor a client", async () => {
  const cluster = new Cluster(serving);
  const node = await cluster.add();
  const { token } = await node.call("token.create", {});
  // A peer's handshake that is older than all of them would be the first to go, if they shared its limits.
  const slowPeer = connect(addressOf(node)).on("error", () => {});
  cleanUp(() => void slowPeer.destroy());
  await once(slowPeer, "connect");
  const idle = [];
  const open = () => idle.filter(({ destroyed }) => !destroyed).length;
  const addIdle = async (count, address) => {
    for (let added = 0; added < count; added += 40) {
      const greeted = await Promise.all(Array.from({ length: 40 }, () => greet(node, address)));
      idle.push(...greeted.map((socket) => socket.resume()));
    }
  };
  await addIdle(limits.remoteHandshakesPerAddress + 20, "127.0.0.1");
  await until(() => open() <= limits.remoteHandshakesPerAddress);
  for (const address of ["127.0.0.2", "127.0.0.3"]) await addIdle(200, address);
  await until(() => open() <= limits.remoteHandshakes);
  // The daemon must have dropped them for their number, and not for their age.
  expect(open()).toBe(limits.remoteHandshakes);

  slowPeer.write(preambles.keyed);
  expect(await readPreamble(slowPeer)).toBe(preambles.keyed);
  await (await cluster.add({ peers: [node] })).waitForLinks(node);
  expect(await (await remote(node, token)).call("status", {})).toMatchObject({ peers: { up: 1 } });
});

test("large texts and files pass both ways, and a reader that stops for a while loses nothing", async () => {
  const node = await startNode(serving);
  const [writer, reader] = [await remoteWith(node, { sendOnly: true }), await remoteWith(node, {})];
  await reader.call("subscribe", {});
  reader.socket.pause();
  const texts = Array.from({ length: 60 }, (_, n) => `${n} `.padEnd([10, 40_000, 500_000][n % 3], "é"));
  await Promise.all(texts.map((text) => writer.call("send", { to: "#big", text })));
  reader.socket.resume();
  await until(() => reader.notifications.length === texts.length);
  expect(reader.notifications.every(({ params }, n) => params.text === texts[n])).toBe(true);

  const bytes = randomBytes(3_000_000);
  const file = { upload: await upload(writer.call, [bytes], {}), name: "results" };
  const { id } = await writer.call("send", { to: "#big", file });
  const chunks = [];
  for await (const chunk of download(reader.call, id, {})) chunks.push(chunk);
  expect(Buffer.concat(chunks).equals(bytes)).toBe(true);
});

test("a client that exits frees its place, whatever it was doing", async () => {
  const node = await startNode(serving);
  const { token } = await node.call("token.create", {});
  const [subscriber, waiter, flooder] = [
    await remote(node, token),
    await remote(node, token),
    await remote(node, token),
  ];
  await subscriber.call("subscribe", {});
  const { id } = await waiter.call("send", { to: "#ops", text: "no peer will get this" });
  const wait = ({ call }) => void call("wait", { id, for: 1, timeoutMs: 3_600_000 }).catch(() => {});
  wait(waiter);
  await waiter.call("status", {});
  // The daemon stops reading this one, so it never gets as far as the end of the stream.
  for (let n = 0; n < 4 * limits.requestsInFlight; n++) wait(flooder);
  await new Promise((resolve) => setImmediate(() => flooder.socket.write("\n", resolve)));
  expect(await clientsOf(node)).toBe(4);
  for (const { socket } of [subscriber, waiter, flooder]) socket.destroy();
  await until(async () => (await clientsOf(node)) === 1);
  expect(await node.call("who", {})).toEqual({ people: [] });
});
