import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { noProxy, startForwarder } from "../forward/support.js";
import { startHttp } from "../http/support.js";
import { Program, startNode, tempDir, until } from "../support/cluster.js";
import { ntfyBin, startNtfy } from "./ntfy-server.js";

const sender = `${userInfo().username}@node1 in #ops`;

test("forward: text stays text and within ntfy's limits, and an outage's flood arrives as one digest", async () => {
  const [node, ntfy] = [await startNode(), await startNtfy()];
  const env = { XDG_STATE_HOME: tempDir() };
  const forwarder = await startForwarder(node, ["ops", "--name", "p", "--ntfy", `${ntfy.url}/phone`], env);
  const received = (count) => until(async () => (await ntfy.messagesOf("phone"))[count - 1]);
  const title = "Größe\r\nPriority: 1 =?UTF-8?B?eA==?=";
  await node.call("send", {
    to: "#ops",
    title,
    text: "{{.x}} \x1b[31m界",
    level: "error",
    tags: ["warning", "a,ü"],
  });
  const { cursor } = await node.send("#ops", `start ${"界".repeat(100_000)} end`);
  expect(await received(1)).toMatchObject({
    title: `Größe^M^JPriority: 1 =?UTF-8?B?eA==?= (${sender})`,
    message: "{{.x}} 界",
    priority: 5,
    tags: ["warning", "a ü"],
  });
  expect(await received(2)).toMatchObject({
    title: sender,
    message: expect.stringMatching(/^start 界+…\n界+ end$/),
  });

  // If ntfy died before its answer arrived, that message would rightly be sent again.
  await until(() =>
    readFileSync(join(env.XDG_STATE_HOME, "rdma-chat/forward-p.json"), "utf8").includes(cursor),
  );
  await ntfy.stop();
  await Promise.all(
    Array.from({ length: 500 }, (_, n) => node.call("send", { to: "#ops", text: `hot ${n}`, level: "warn" })),
  );
  await forwarder.waitFor(/will try again/);
  await ntfy.start();
  expect(await received(3)).toMatchObject({
    title: "500 messages in #ops",
    priority: 4,
    message: expect.stringMatching(/hot 499\n… and 480 more/),
  });
});

test("ntfy's client publishes, attaches, polls and subscribes", async () => {
  const node = await startNode();
  const { url, token } = await startHttp(node);
  const env = { ...noProxy, HOME: tempDir() };
  const ntfy = (verb, ...words) => new Program(ntfyBin, [verb, "--token", token, ...words], { env });
  const published = await ntfy(
    "publish",
    "-t",
    "Größe",
    "-p",
    "high",
    "--tags",
    "a,b",
    `${url}/ops`,
    "two\nlines",
  ).exited;
  expect(published).toMatchObject({ status: 0, stderr: "" });
  const [path, bytes] = [join(tempDir(), "core.bin"), randomBytes(100_000)];
  writeFileSync(path, bytes);
  await ntfy("publish", "--file", path, `${url}/ops`, "a core").exited;
  const [text, file] = await node.history("#ops");
  expect(text).toMatchObject({
    id: JSON.parse(published.stdout).id,
    title: "Größe",
    level: "warn",
    tags: ["a", "b"],
    text: "two\nlines",
  });
  expect(file).toMatchObject({ text: "a core", file: { name: "core.bin" } });
  expect((await buffer((await node.connect()).download(file.id))).equals(bytes)).toBe(true);

  const poller = ntfy("subscribe", "--poll", `${url}/ops`);
  expect((await poller.exited).status).toBe(0);
  expect(poller.json).toMatchObject([{ priority: 4 }, { attachment: { size: bytes.length } }]);
  const subscriber = ntfy("subscribe", "--since", text.id, `${url}/ops`);
  await subscriber.waitFor(/a core/);
  await node.send("#ops", "live");
  await subscriber.waitFor(/"message":"live"/);
  expect(subscriber.json).toHaveLength(2);
});

test("Apprise notifies through its ntfy plugin", async () => {
  const node = await startNode();
  const { address, token } = await startHttp(node);
  const url = `ntfy://any:${token}@${address}/ops?mode=private&priority=max&tags=gpu`;
  const outcome = await new Program("apprise", ["-t", "Größe", "-b", "disk full", url], { env: noProxy })
    .exited;
  expect(outcome).toMatchObject({ status: 0 });
  expect(await node.history("#ops")).toMatchObject([
    { title: "Größe", text: "disk full", level: "error", tags: ["gpu"] },
  ]);
});
