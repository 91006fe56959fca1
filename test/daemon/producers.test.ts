import { join } from "node:path";
import { expect, test } from "vitest";
import { Retrier } from "../../src/client/retrier.js";
import { daemonBin, Program, startCluster, startNode, tempDir } from "../support/cluster.js";
import { codeOf, numbered, untilTexts } from "./probes.js";

const epochOf = async (node) => (await node.call("epoch", {})).epoch;

async function producerOn(node, id = "job") {
  const epoch = await epochOf(node);
  return (number, text, more?) =>
    node.call("send", { to: "#ops", text, more, producer: { epoch, id, number } });
}

test("a producer's last send is a duplicate, even after a kill -9, and only the next number is taken", async () => {
  const node = await startNode();
  const send = await producerOn(node);
  expect(await codeOf(send(2, "too early"))).toBe("unsure");
  await send(1, "one");
  const batch = await send(2, "two", ["three", "four"]);
  expect(batch.count).toBe(3);
  await node.kill();
  await node.start();
  expect(await send(2, "two", ["three", "four", "five"])).toEqual({ ...batch, duplicate: true });
  expect(await Promise.all([codeOf(send(1, "one")), codeOf(send(4, "late"))])).toEqual(["unsure", "unsure"]);
  // These share a commit.
  const [five, again] = await Promise.all([send(3, "five"), send(3, "five"), send(4, "six")]);
  expect(again).toEqual({ ...five, duplicate: true });
  await (await producerOn(node, "other"))(1, "seven");
  expect(await node.texts()).toEqual(["one", "two", "three", "four", "five", "six", "seven"]);
});

test("a refused send does not use up its number", async () => {
  const node = await startNode({ args: ["--retain-size", "1M"] });
  const send = await producerOn(node);
  expect(await codeOf(send(1, "x".repeat(1024 * 1024)))).toBe("too_large");
  expect(await codeOf(send(2, "second"))).toBe("unsure");
  expect((await send(1, "shorter")).duplicate).toBeUndefined();
});

test("a restore ends the epoch, and a client then says that it is unsure only of a retry", async () => {
  const node = await startNode();
  const client = await node.connect();
  const retrier = new Retrier(client);
  const backup = join(tempDir(), "backup");
  expect((await node.run(["admin", "backup", backup])).status).toBe(0);
  await retrier.send({ to: "#ops", text: "answered" });
  node.freeze();
  const ticket = {};
  const unanswered = codeOf(retrier.send({ to: "#ops", text: "in doubt" }, ticket));
  await node.kill();
  expect(await unanswered).toBe("no_daemon");
  const restore = new Program(process.execPath, [daemonBin, ...node.flags, "--restore", backup]);
  expect((await restore.exited).status).toBe(0);
  await node.start();
  expect(await codeOf(retrier.send({ to: "#ops", text: "in doubt" }, ticket))).toBe("unsure");
  await retrier.send({ to: "#ops", text: "new" });
  expect(await node.texts()).toEqual(["new"]);
});

test("a failed fsync ends the epoch", async () => {
  const failSyncs = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO", "-o", "/dev/null"];
  const node = await startNode({ wrapper: ["strace", "-D", "-f", "--seccomp-bpf", ...failSyncs] });
  const send = await producerOn(node);
  expect(await codeOf(send(1, "one"))).toBe("no_daemon");
  await node.process.exited;
  await node.start();
  expect(await codeOf(send(1, "one"))).toBe("unsure");
});

test("a token cannot have a producer, and its client uses once-keys", async () => {
  const node = await startNode();
  const producer = { epoch: await epochOf(node), id: "job", number: 1 };
  const { token } = await node.call("token.create", {});
  const client = await node.connect();
  await client.call("authenticate", { token });
  expect(await codeOf(client.send("#ops", "no", { producer }))).toBe("forbidden");
  const ticket = {};
  await new Retrier(client).send({ to: "#ops", text: "yes" }, ticket);
  expect(ticket).toEqual({ key: { once: expect.any(String) } });
});

test("`send --lines` loses and doubles nothing on any node, through many kill -9s", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const [kills, perKill] = [5, 4000];
  const lines = numbered("line", kills * perKill);
  const sender = a.spawn(["send", "log", "--lines", "--wait"]);
  for (let kill = 0; kill < kills; kill++) {
    sender.child.stdin.write(`${lines.slice(kill * perKill, (kill + 1) * perKill).join("\n")}\n`);
    // A subscriber hears of a batch before its sender does, so the kill tends to come between the two.
    const client = await a.connect();
    client.on("message", ({ text }) => text === lines[kill * perKill + 1] && a.process.signal("SIGKILL"));
    await client.call("subscribe", { oldest: true }).catch(() => {});
    await a.process.exited;
    await a.start();
  }
  sender.child.stdin.end();
  expect(await sender.exited).toMatchObject({ status: 0, stderr: "" });
  await Promise.all([a, b].map((node) => untilTexts(node, "#log", lines)));
});
