import { mkdirSync } from "node:fs";
import pino from "pino";
import { expect, test } from "vitest";
import { z } from "zod";
// The daemon runs in this process, so that it can be given another kind. Its worker thread needs the built files.
import { startDaemon } from "../../dist/src/daemon/daemon.js";
import { allKinds } from "../../dist/src/daemon/messaging/kinds/all.js";
import { addressFollowing } from "../../dist/src/daemon/messaging/publisher.js";
import { ChatError } from "../../dist/src/errors.js";
import { type EntryKind, idOf } from "../../src/daemon/messaging/kinds/entry-kind.js";
import { KindTable } from "../../src/daemon/store/projections/kind-table.js";
import { limits } from "../../src/limits.js";
import { cleanUp, startNode, type TestNode, until } from "../support/cluster.js";
import { codeOf, filesHolding, listen, untilTexts } from "./probes.js";
import { scriptedPeer } from "./scripted-peer.js";

const schema = z.object({
  ref: z.string(),
  extra: z.object({ label: z.string(), private: z.boolean().optional() }),
});

/** A kind that the daemon does not have: a label on a message, which only its writer sees if it is private. */
const labelKind: EntryKind<z.infer<typeof schema>> = {
  code: 200,
  schema,
  erasedWithOriginal: true,
  checkWrite(draft) {
    if (draft.user === "guest") throw new ChatError("forbidden", "Guests may not add labels.");
  },
  mayRead: (entry, reader) => !JSON.parse(entry.extra).private || entry.user === reader.user,
  present: (message, entry) => Object.assign(message, { label: JSON.parse(entry.extra).label }),
  openProjection({ db }) {
    db.exec("CREATE TEMP TABLE labels (id TEXT, label TEXT, PRIMARY KEY (id, label))");
    const add = db.prepare("REPLACE INTO labels VALUES (?, ?)");
    const remove = db.prepare("DELETE FROM labels WHERE id = ?");
    const labelsOf = db.prepare("SELECT label FROM labels WHERE id = ?").pluck();
    return {
      apply({ ref, extra }, originalPosition) {
        if (originalPosition !== null && !extra.private) add.run(ref, extra.label);
      },
      onErased: (id) => remove.run(id),
      annotate: (message, original) => Object.assign(message, { labels: labelsOf.all(idOf(original)) }),
    };
  },
};

/** Starts a daemon that knows `labelKind`. Its `node` is never started, and only lends its paths and its client. */
async function startWithLabels(name: string, peers: TestNode[] = []) {
  const node = await startNode({ name, start: false });
  mkdirSync(node.stateDir);
  const settings = {
    node: name,
    listen: [{ host: "127.0.0.1", port: node.port }],
    peers: peers.map(({ port }) => ({ host: "127.0.0.1", port })),
    discover: false,
    security: { mode: "insecure" },
    transport: "tcp",
    tos: null,
    stateDir: node.stateDir,
    socket: node.socket,
    socketOpen: false,
    retainMs: 86_400_000,
    retainBytes: 2 ** 30,
    retainFileBytes: 2 ** 30,
    importUsers: [],
    remoteClients: false,
    adminGroup: null,
    rateLimit: null,
  };
  const daemon = await startDaemon(settings, pino({ level: "silent" }), [...allKinds, labelKind]);
  cleanUp(() => daemon.stop());
  const { messages, publisher } = daemon.messaging;
  const label = async (id: string, extra: object, changes = {}) => {
    const original = messages.getOriginal(id, { user: "ann", node: name });
    const draft = {
      kind: labelKind.code,
      user: "ann",
      text: "",
      level: "info",
      extra: JSON.stringify(extra),
    };
    return publisher.publish({ ...addressFollowing(original, name), ...draft, ...changes }, original);
  };
  return { node, label };
}

/** Has a scripted peer give the node a new log with these rows, and waits until the node has stored it. */
async function bring(node: TestNode, origin: string, log: string, rows: unknown[][]) {
  const peer = await scriptedPeer(node, { node: origin });
  const { token } = await peer.frame("want", (want) => want.origin === origin && want.dest === null);
  peer.send({ t: "entries", token, log, born: 1, seq: 1, mark: 0, rows });
  await peer.frame("heads", ({ logs }) => logs.some(({ id }) => id === log));
}

function row(stamp: number, kind: number, text: string, ref: string | null = null, extra?: object) {
  return [stamp, 1, kind, "someone", "#ops", "info", text, ref, extra ? JSON.stringify(extra) : null, 0];
}

test("one module adds a kind, and it crosses a node that does not know it", async () => {
  const relay = await startNode({ name: "relay", keys: "insecure" });
  const near = await startWithLabels("near", [relay]);
  const far = await startWithLabels("far", [relay]);
  await relay.waitForLinks(near.node, far.node);
  const seenOnRelay = await listen(await relay.connect());
  const seenFar = await listen(await far.node.connect());

  const { id } = await near.node.send("#ops", "disk full");
  await near.label(id, { label: "zzurgentzz" });
  const secret = await near.label(id, { label: "mine", private: true });
  expect(await codeOf(near.label(id, { label: "spam" }, { user: "guest" }))).toBe("forbidden");
  expect(await codeOf(near.label(id, { label: 5 }))).toBe("invalid");
  await near.node.send("#ops", "end");

  await until(() => seenFar.at(-1)?.text === "end" && seenOnRelay.at(-1)?.text === "end");
  expect(seenFar).toMatchObject([{ id }, { replaces: id, label: "zzurgentzz" }, { text: "end" }]);
  expect(await far.node.history("#ops")).toMatchObject([{ labels: ["zzurgentzz"] }, { labels: [] }]);
  expect(await codeOf(far.node.call("message", { id: secret.id }))).toBe("not_found");
  const replayed = await listen(await far.node.connect(), { oldest: true });
  await until(() => replayed.at(-1)?.text === "end");
  expect(replayed).toEqual(seenFar);
  expect(seenOnRelay.map(({ text }) => text)).toEqual(["disk full", "end"]);

  expect(filesHolding(far.node, "zzurgentzz")).not.toEqual([]);
  await near.node.call("delete", { id });
  await untilTexts(far.node, "#ops", ["", "end"]);
  expect(await far.node.call("message", { id })).toMatchObject({ deleted: true, labels: [] });
  await until(() => filesHolding(far.node, "zzurgentzz").length === 0, "the label to be erased");
});

test("an added kind holds when it arrives before its message or after its delete, and is hidden if malformed", async () => {
  const { node } = await startWithLabels("node1");
  const seen = await listen(await node.connect());
  await bring(node, "early", "aaaaaaaaaaaa", [
    row(11, labelKind.code, "", "bbbbbbbbbbbb-1", { label: "first" }),
    row(12, labelKind.code, "", "bbbbbbbbbbbb-1", { label: ["malformed"] }),
    row(13, 2, "", "bbbbbbbbbbbb-2"),
    row(14, labelKind.code, "", "bbbbbbbbbbbb-2", { label: "zzgonezz" }),
  ]);
  await bring(node, "late", "bbbbbbbbbbbb", [row(1, 0, "kept"), row(2, 0, "deleted")]);
  expect(await node.history("#ops")).toMatchObject([
    { text: "kept", labels: ["first"] },
    { deleted: true, labels: [] },
  ]);
  await until(() => seen.length >= 4);
  expect(seen.map(({ id }) => id)).toEqual([
    "aaaaaaaaaaaa-1",
    "aaaaaaaaaaaa-3",
    "bbbbbbbbbbbb-1",
    "bbbbbbbbbbbb-2",
  ]);
  expect(filesHolding(node, "zzgonezz")).toEqual([]);
});

test("an unknown kind is stored and relayed unchanged, and no way of reading shows it", async () => {
  const node = await startNode({ keys: "insecure" });
  const live = await listen(await node.connect());
  const unknown = { kind: 255, text: "hidden", ref: "aaaaaaaaaaaa-1", extra: '{"new":[1]}' };
  await bring(node, "other", "aaaaaaaaaaaa", [
    row(1, 0, "first"),
    row(2, unknown.kind, unknown.text, unknown.ref, { new: [1] }),
    row(3, 0, "last"),
  ]);
  await until(() => live.at(-1)?.text === "last");
  await node.restart();

  const replayed = await listen(await node.connect(), { oldest: true });
  await until(() => replayed.at(-1)?.text === "last");
  for (const messages of [live, replayed, await node.history()]) {
    expect(messages.map(({ text }) => text)).toEqual(["first", "last"]);
  }
  expect((await node.call("history", { search: "hidden" })).messages).toEqual([]);
  expect((await node.call("rooms", {})).rooms).toContainEqual(
    expect.objectContaining({ name: "#ops", messages: 2, unread: 2 }),
  );
  for (const method of ["message", "wait"] as const) {
    expect(await codeOf(node.call(method, { id: "aaaaaaaaaaaa-2" }))).toBe("not_found");
  }

  const beyond = await scriptedPeer(node, { node: "beyond" });
  beyond.send({ t: "want", token: 1, origin: "other", dest: null, have: [] });
  expect((await beyond.frame("entries")).entries).toMatchObject([{ kind: 0 }, unknown, { kind: 0 }]);
});

test("an entry that peers would reject is refused before the commit, and the log goes on", async () => {
  const peer = await startNode({ name: "peer", keys: "insecure" });
  const { node, label } = await startWithLabels("origin", [peer]);
  const { id, cursor } = await node.send("#ops", "first");
  const ofLength = (length: number) => ({ label: "x".repeat(length - '{"label":""}'.length) });

  expect(await codeOf(label(id, ofLength(limits.extraLength + 1)))).toBe("too_large");
  expect(await codeOf(label(id, { label: "x" }, { kind: limits.entryKind + 1 }))).toBe("too_large");
  expect((await node.call("status", {})).cursor).toBe(cursor);

  await label(id, ofLength(limits.extraLength));
  await node.send("#ops", "last");
  await untilTexts(peer, "#ops", ["first", "last"]);
});

test("the table of kinds refuses a number that is taken or that peers would reject", () => {
  expect(() => new KindTable([...allKinds, { ...labelKind, code: 1 }])).toThrow(/Two kinds/);
  expect(() => new KindTable([...allKinds, { ...labelKind, code: 256 }])).toThrow(/between 0 and 255/);
});
