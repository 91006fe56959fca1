import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { Cluster, cleanUp, freePort, newKey, startCluster, startNode, until } from "../support/cluster.js";
import { numbered, untilPeer, untilTexts } from "./probes.js";

const errorOf = async (node) => (await untilPeer(node, ({ state }) => state === "down")).error;

async function serve(onSocket): Promise<string> {
  const server = createServer((socket) => {
    cleanUp(() => socket.destroy());
    onSocket(socket.on("error", () => {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

test("each reason for having no link is named", async () => {
  const cluster = new Cluster();
  const [stranger, open] = await Promise.all([
    cluster.add({ name: "stranger", keys: [newKey()] }),
    cluster.add({ name: "open", keys: "insecure" }),
  ]);
  const causes = {
    [stranger.address]: /keys differ/,
    [open.address]: /runs with --insecure/,
    [`127.0.0.1:${await freePort()}`]: /Nobody is listening/,
    [await serve((socket) => socket.write("SSH-2.0-OpenSSH\r\n"))]: /not rdma-chat/,
  };
  const node = await cluster.add({ peers: Object.keys(causes) });
  for (const [address, cause] of Object.entries(causes)) {
    const peer = await untilPeer(node, (each) => each.address === address && each.state === "down");
    expect(peer).toMatchObject({ node: null, transport: null, error: expect.stringMatching(cause) });
  }
  expect((await stranger.call("peers", {})).peers).toEqual([]);
  await until(async () => /keys differ/.test((await stranger.call("status", {})).warnings[0]));
});

test("a server with a certificate and no key gets nothing", async () => {
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout - -out -";
  const pem = execFileSync("openssl", request.split(" "), { stdio: "pipe" });
  const heard = [];
  const tls = createTlsServer({ key: pem, cert: pem }, (socket) =>
    socket.on("error", () => {}).on("data", (data) => heard.push(data)),
  );
  const address = await serve((socket) =>
    socket.once("data", () => {
      socket.write("RDMACHTK");
      tls.emit("connection", socket);
    }),
  );
  const node = await new Cluster().add({ peers: [address] });
  expect(await errorOf(node)).toMatch(/certificate|did not use the key/);
  expect(heard).toEqual([]);
});

test("nothing of a message or a name crosses in the clear", async () => {
  const cluster = new Cluster();
  const a = await cluster.add({ name: "zzalphazz" });
  const seen = [];
  const tap = await serve((socket) => {
    const onward = connect(a.port, "127.0.0.1").on("error", () => {});
    for (const end of [socket, onward]) end.on("data", (data) => seen.push(data));
    socket.pipe(onward).pipe(socket);
  });
  const b = await cluster.add({ peers: [tap] });
  await b.call("send", { to: "#ops", text: "zzsecretzz", wait: true });
  expect(Buffer.concat(seen).toString("latin1")).toMatch(/^RDMACHTK/);
  expect(Buffer.concat(seen).toString("latin1")).not.toMatch(/zzsecretzz|zzalphazz/);
});

test("the key is rotated under load with no message lost, and the old one is then shut out", async () => {
  const cluster = await startCluster(3);
  const [a, b, c] = cluster.nodes;
  let sent = 0;
  let rotating = true;
  const load = (async () => {
    while (rotating) await a.send("#ops", `line ${sent++}`);
  })();
  const [old, fresh] = [cluster.key, newKey()];
  for (const keys of [[old, fresh], [fresh, old], [fresh]]) {
    for (const node of [a, b]) {
      node.setKeys(keys);
      expect((await node.reload()).event).toBe("reloaded");
    }
  }
  rotating = false;
  await load;
  await untilTexts(b, "#ops", numbered("line", sent));
  await untilPeer(c, ({ node, error }) => node === "node1" && /keys differ/.test(error));
  await a.call("send", { to: "#new", text: "not for the old key", wait: ["node2"] });
  expect(await c.texts("#new")).toEqual([]);
});

test("a reload that changes nothing drops no link, and one that removes a peer ends its link", async () => {
  const [a, b] = (await startCluster(2, { topology: "chain" })).nodes;
  const { since } = await untilPeer(b, () => true);
  await b.reload();
  await b.call("send", { to: "#ops", text: "same link", wait: true });
  expect((await untilPeer(b, () => true)).since).toBe(since);
  b.setPeers([]);
  await b.reload();
  for (const node of [a, b]) await until(async () => (await node.call("peers", {})).peers.length === 0);
});

test("a node skips itself, and keeps one link to a peer that it knows by two addresses", async () => {
  const [a, b] = (await startCluster(2, { start: false })).nodes;
  for (const node of [a, b]) node.setPeers([a, b, `localhost:${a.port}`, `localhost:${b.port}`]);
  await Promise.all([a.start(), b.start()]);
  for (const node of [a, b]) {
    await until(async () => String((await node.call("peers", {})).peers.map(({ state }) => state)) === "up");
  }
  await a.call("send", { to: "#ops", text: "once", wait: ["node2"] });
  expect(await b.texts()).toEqual(["once"]);
});

test("two live nodes with one name are both told, and the first keeps its link", async () => {
  const cluster = new Cluster();
  const hub = await cluster.add({ name: "hub" });
  const first = await cluster.add({ name: "twin", peers: [hub] });
  await first.waitForLinks(hub);
  const second = await cluster.add({ name: "twin", peers: [hub] });
  expect(await errorOf(second)).toMatch(/both named twin/);
  for (const node of [first, hub])
    await untilPeer(node, ({ warning, state }) => state === "up" && /both named twin/.test(warning));
  await hub.call("send", { to: "twin:", text: "for the first", wait: true });
  expect([await first.texts(), await second.texts()]).toEqual([["for the first"], []]);
});

test("a node that comes back while its old link still looks open is no duplicate", async () => {
  const cluster = new Cluster();
  const hub = await cluster.add({ name: "hub" });
  const before = await cluster.add({ name: "gpu", peers: [hub] });
  await hub.waitForLinks(before);
  before.freeze();
  const after = await cluster.add({ name: "gpu", peers: [hub] });
  await after.call("send", { to: "#ops", text: "rebooted", wait: true });
  expect(hub.logText + after.logText).not.toMatch(/both named/);
});

test("a frozen peer is found by heartbeats, holds up nobody, and catches up when it wakes", async () => {
  const [a, b, c] = (await startCluster(3)).nodes;
  c.freeze();
  const texts = numbered("x".repeat(100_000), 200);
  await Promise.all(texts.map((text) => a.call("send", { to: "#ops", text, wait: ["node2"] })));
  expect((await b.call("status", {})).store.messages).toBe(200);
  expect(await untilPeer(a, ({ state }) => state === "down")).toMatchObject({ node: "node3", queued: 200 });
  await a.process.waitFor(/went silent/);
  c.thaw();
  await until(async () => (await c.call("status", {})).store.messages === 200);
});

test("idle callers are capped, and cannot keep a real peer out", async () => {
  const cluster = new Cluster();
  const node = await cluster.add();
  let closed = 0;
  for (let count = 0; count < limits.handshakesPerAddress + 20; count++) {
    const socket = connect(node.port, "127.0.0.1")
      .on("error", () => {})
      .on("close", () => closed++)
      .resume();
    cleanUp(() => socket.destroy());
  }
  await until(() => closed >= 20);
  await (await cluster.add({ peers: [node] })).waitForLinks(node);
  expect(closed).toBeLessThan(limits.handshakesPerAddress);
});

test("with no key and no --insecure, a daemon serves its own node and opens no port", async () => {
  const node = await startNode({ keys: "local" });
  await node.send("node1:", "to myself");
  expect(await node.call("status", {})).toMatchObject({
    security: "local",
    listening: [],
    store: { messages: 1 },
  });
});

test("a peer has one row, also while its address has not answered", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  await a.call("send", { to: "node2:", text: "known by now", wait: true });
  await b.stop();
  await a.restart();
  await a.send("node2:", "queued");
  expect((await a.call("peers", {})).peers).toMatchObject([{ node: "node2", queued: 1 }]);
});

test("a job's daemon that was stopped is not missed, and one that died is", async () => {
  const cluster = new Cluster();
  const hub = await cluster.add({ name: "hub" });
  const jobs = [];
  for (const name of ["done", "died"])
    jobs.push(await cluster.add({ name, peers: [hub], args: ["--no-listen"] }));
  await hub.waitForLinks(...jobs);
  await Promise.all([jobs[0].stop(), jobs[1].kill()]);
  await until(async () => (await hub.call("status", {})).peers.up === 0);
  expect((await hub.call("peers", {})).peers).toMatchObject([{ node: "died", state: "down" }]);
});

test("a listed peer that called first keeps its name and its one row when it goes", async () => {
  const [a, b] = (await startCluster(2, { start: false })).nodes;
  await a.start();
  await untilPeer(a, ({ state }) => state === "down");
  await b.start();
  await b.call("send", { to: "#ops", text: "here", wait: true });
  await b.kill();
  await until(async () => (await a.call("status", {})).peers.up === 0);
  expect((await a.call("peers", {})).peers).toMatchObject([
    { node: "node2", address: b.address, state: "down" },
  ]);
});
