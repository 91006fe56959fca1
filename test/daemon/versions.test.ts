import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { version } from "../../src/version.js";
import { startCluster, startNode, until } from "../support/cluster.js";
import { listen, untilPeer, untilTexts } from "./probes.js";
import { scriptedPeer } from "./scripted-peer.js";

test("the release is the package's", () => {
  expect(version).toBe(JSON.parse(readFileSync("package.json", "utf8")).version);
});

test("a later release talks to this one, and what this one does not know is passed on whole", async () => {
  const [a, b] = (await startCluster(2, { keys: "insecure" })).nodes;
  const later = await scriptedPeer(a, { newest: 7, colour: "new" });
  later.send({ t: "novelty", anything: [1, 2] });
  const { token } = await later.frame("want", ({ origin, dest }) => origin === "other" && dest === null);
  const extra = '{"reaction":"up","file":{"name":"x","size":1,"sha256":"../../lock"}}';
  const rows = [
    [1, 1, 9, "someone", "#ops", "info", "a new kind", null, null, 0],
    [2, 2, 0, "someone", "team:blue", "info", "a new target", null, null, 0],
    [3, 3, 0, "someone", "#ops", "debug", "a new level and field", null, extra, 0],
  ];
  later.send({ t: "entries", token, log: "aaaaaaaaaaaa", born: 1, seq: 1, mark: 0, rows, packed: false });
  await untilTexts(b, undefined, ["a new level and field"]);
  expect((await b.history())[0]).toEqual(expect.not.objectContaining({ file: expect.anything() }));
  expect((await b.call("history", { search: "target" })).messages).toEqual([]);
  expect((await b.call("rooms", {})).rooms.map(({ name }) => name)).toEqual(["#general", "#ops"]);
  expect((await b.call("status", {})).store.messages).toBe(1);
  const replayed = await listen(await b.connect(), { oldest: true });
  expect((await until(() => replayed[0])).text).toBe("a new level and field");
  expect((await untilPeer(a, ({ node }) => node === "other")).version).toBe("9.0.0");

  const beyond = await scriptedPeer(b, { node: "beyond" });
  beyond.send({ t: "want", token: 1, origin: "other", dest: null, have: [] });
  expect((await beyond.frame("entries")).entries).toMatchObject([
    { kind: 9 },
    { to: "team:blue" },
    { level: "debug", extra },
  ]);
});

test("a peer that shares no protocol version is told which side to upgrade", async () => {
  const node = await startNode({ keys: "insecure" });
  const peer = await scriptedPeer(node, { oldest: 5, newest: 7 });
  expect((await peer.frame("bye")).reason).toMatch(/speaks 1 to 1, .* speaks 5 to 7\. Upgrade/);
  expect(peer.frames.map(({ t }) => t)).toEqual(["hello", "bye"]);
});

test("a peer that breaks the protocol loses its link, and harms nobody else", async () => {
  const [a, b] = (await startCluster(2, { keys: "insecure" })).nodes;
  const huge = Buffer.alloc(8);
  huge.writeUInt32BE(limits.frameBytes);
  const offences = [
    [(peer) => peer.socket.write(huge), /past the limit/],
    [(peer) => peer.send("{"), /not a JSON object/],
    [(peer) => peer.send(`{"t":"x","y":${"[".repeat(100_000)}`), /nests deeper/],
    [(peer) => peer.send({ t: "want", token: -1 }), /malformed/],
    [
      (peer) => peer.send({ t: "want", token: 1, origin: "node1", dest: "node2", have: [] }),
      /two other nodes/,
    ],
  ];
  for (const [offend, reason] of offences) {
    const peer = await scriptedPeer(a);
    await peer.frame("heads");
    offend(peer);
    expect((await peer.frame("bye")).reason).toMatch(reason);
    await until(() => peer.socket.destroyed);
  }
  await a.call("send", { to: "#ops", text: "unharmed", wait: ["node2"] });
  expect(await b.texts()).toEqual(["unharmed"]);
});
