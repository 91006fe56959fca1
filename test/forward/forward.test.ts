import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectFailure } from "../cli/shell.js";
import { startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { startForwarder, startReceiver } from "./support.js";

const me = userInfo().username;

test("with no target it takes new direct messages and mentions, and nothing else", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const receiver = await startReceiver();
  await a.send(`@${me}`, "before it started");
  await a.call("highlight", { add: ["NCCL"] });
  await startForwarder(a, ["--webhook", receiver.url]);
  await a.send("@zelda", "sent to somebody else");
  const own = await a.send(`@${me}`, "from my job");
  await receiver.textsThrough("from my job");
  await a.call("send", { to: `@${me}`, text: "an edit", replace: own.id });
  for (const text of ["chatter", `${me}: look`, "nccl timed out"]) await b.send("#ops", text);
  expect(await receiver.textsThrough("nccl")).toEqual(["from my job", `${me}: look`, "nccl timed out"]);
  expect(JSON.parse(receiver.requests[0].body)).toEqual(own);
  expect((await a.call("who", {})).people).toEqual([]);
});

test("targets, --mentions and --level choose what goes", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const receiver = await startReceiver();
  await startForwarder(a, ["ops", "--mentions", "--level", "warn", "--webhook", receiver.url]);
  const sent = [
    ["#ops", "info"],
    ["#ops", "warn"],
    ["#dev", "error"],
    [`@${me}`, "error"],
  ];
  for (const [to, level] of sent) await b.call("send", { to, level, text: `${level} one` });
  await b.call("send", { to: "#dev", level: "error", text: `${me}, help` });
  expect(await receiver.textsThrough("help")).toEqual(["warn one", `${me}, help`]);
});

test("nothing is lost or repeated through an outage, a kill and a restart of the daemon", async () => {
  const node = await startNode();
  let isDown = false;
  const receiver = await startReceiver(() => (isDown ? [503] : undefined));
  const start = [node, ["ops", "--name", "pager", "--webhook", receiver.url], { XDG_STATE_HOME: tempDir() }];
  const first = await startForwarder(...start);
  expectFailure(await node.run(["forward", ...start[1]], { env: start[2] }), 1, /running already/);
  await node.send("#ops", "1");
  await receiver.textsThrough("1");
  isDown = true;
  await node.send("#ops", "2");
  await node.call("delete", { id: (await node.send("#ops", "withdrawn")).id });
  await first.waitFor(/will try again.* 503/);
  await first.kill();
  await node.send("#ops", "3");
  const second = await startForwarder(...start);
  await node.restart();
  await node.send("#ops", "4");
  isDown = false;
  await receiver.textsThrough("4");
  second.signal("SIGTERM");
  expect((await second.exited).status).toBe(0);
  await node.send("#ops", "5");
  await startForwarder(...start);
  expect(await receiver.textsThrough("5")).toEqual(["1", "2", "3", "4", "5"]);
});

test("it waits as Retry-After asks, reports a refusal without the URL's secrets, and goes on", async () => {
  const node = await startNode();
  const receiver = await startReceiver(({ body, url }) => {
    if (receiver.requests.length === 0) return [429, { "retry-after": "3" }];
    return body.includes("poison") ? [400, {}, `Cannot take ${url} from hunter22`] : undefined;
  });
  const file = join(tempDir(), "url");
  writeFileSync(file, `\ufeff${receiver.url.replace("//", "//bot:hunter22@")}/hooks/s3cret?key=t0ken\r\n`);
  const forwarder = await startForwarder(node, ["ops", "--webhook", `file:${file}`]);
  await node.send("#ops", "first");
  const poison = await node.send("#ops", "poison");
  await node.send("#ops", "last");
  expect(await receiver.textsThrough("last")).toEqual(["first", "last"]);
  const [limited, retried] = receiver.requests;
  expect(retried.at - limited.at).toBeGreaterThanOrEqual(2990);
  expect(retried).toMatchObject({
    url: "/hooks/s3cret?key=t0ken",
    headers: { authorization: `Basic ${btoa("bot:hunter22")}` },
  });
  await forwarder.waitFor(new RegExp(`Gave up on message ${poison.id}.* 400: Cannot take`));
  expect(forwarder.stderr).not.toMatch(/s3cret|t0ken|hunter22/);
});

test("requests go through http_proxy, unless no_proxy names the host", async () => {
  const node = await startNode();
  const [proxy, service] = [await startReceiver(), await startReceiver()];
  const env = { http_proxy: proxy.url, URL: `${service.url}/hook` };
  await startForwarder(node, ["one", "--webhook", "env:URL"], env);
  await startForwarder(node, ["two", "--webhook", "env:URL"], { ...env, no_proxy: "127.0.0.1" });
  await node.send("#one", "proxied");
  await node.send("#two", "direct");
  expect([await proxy.textsThrough("proxied"), await service.textsThrough("direct")]).toEqual([
    ["proxied"],
    ["direct"],
  ]);
  expect(proxy.requests[0].url).toBe(env.URL);
});

test("Slack gets plain text that fits and pings nobody, a second apart", async () => {
  const node = await startNode();
  const receiver = await startReceiver();
  await startForwarder(node, ["ops", "--slack", receiver.url]);
  await node.call("send", {
    to: "#ops",
    title: "<!here>",
    text: "<!channel> @everyone <@U1> a&b",
    level: "error",
  });
  await node.send("#ops", `long ${"&".repeat(100_000)}`);
  const [first, second] = await receiver.textsThrough("long");
  expect(first).toBe(
    `[error] &lt;!here&gt; (${me}@node1 in #ops)\n&lt;!channel&gt; @\u200beveryone &lt;@U1&gt; a&amp;b`,
  );
  expect(second.length).toBeLessThanOrEqual(4000);
  expect(second).toMatch(/&amp;…$/);
  expect(JSON.parse(receiver.requests[0].body)).toMatchObject({ mrkdwn: false, link_names: false });
  expect(receiver.requests[1].at - receiver.requests[0].at).toBeGreaterThanOrEqual(990);
});

test("--unread-for leaves out what was read on another node in time", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const receiver = await startReceiver();
  await startForwarder(a, ["ops", "--unread-for", "10s", "--webhook", receiver.url]);
  const read = await b.send("#ops", "read");
  await b.call("mark", { to: "#ops", read: read.cursor });
  const unread = await b.send("#ops", "unread");
  expect(await receiver.textsThrough("unread")).toEqual(["unread"]);
  expect(receiver.requests[0].at - Date.parse(unread.time)).toBeGreaterThanOrEqual(9990);
});

test("--exec gets JSON on stdin and never in a shell, and a message that always fails does not block the rest", async () => {
  const node = await startNode();
  const dir = tempDir();
  const command = `cd ${dir}; cat >last; ! grep -q poison last && cat last >>all`;
  const forwarder = await startForwarder(node, ["ops", "--exec", command]);
  await node.send("#ops", "poison");
  const hostile = await node.send("#ops", `$(touch ${dir}/ran) \`touch ${dir}/ran\`'; touch ${dir}/ran #`);
  expect(await until(() => JSON.parse(readFileSync(join(dir, "all"), "utf8")))).toEqual(hostile);
  expect(existsSync(join(dir, "ran"))).toBe(false);
  expect(forwarder.stderr).toMatch(/Gave up on message .* exited with status 1/);
});

test("--install writes a sound unit, and keeps the URL in a private file", async () => {
  const node = await startNode();
  const env = { XDG_CONFIG_HOME: tempDir(), https_proxy: "http://127.0.0.1:3128" };
  const args = [
    "forward",
    "#ops",
    "--unread-for",
    "2m",
    "--ntfy",
    "https://:tk_s3cret@127.0.0.1/topic",
    "--install",
  ];
  const { status, stdout } = await node.run(args, { env });
  expect({ status, stdout }).toEqual({
    status: 0,
    stdout: expect.stringContaining("enable rdma-chat-forward-ntfy"),
  });
  const unit = join(env.XDG_CONFIG_HOME, "systemd/user/rdma-chat-forward-ntfy.service");
  const secrets = join(env.XDG_CONFIG_HOME, "rdma-chat/forward-ntfy.env");
  execFileSync("systemd-analyze", ["verify", "--man=no", "--user", unit], {
    env: { ...process.env, XDG_RUNTIME_DIR: tempDir() },
  });
  expect(readFileSync(unit, "utf8")).toContain(" --unread-for=2m --ntfy=env:RDMA_CHAT_FORWARD_URL -- #ops\n");
  expect(readFileSync(unit, "utf8") + stdout).not.toContain("s3cret");
  expect(statSync(secrets).mode & 0o777).toBe(0o600);
  expect(readFileSync(secrets, "utf8")).toMatch(/https_proxy=".*tk_s3cret/s);
  expect((await node.run(args, { env })).stdout).toMatch(
    /replaces the forwarder that ran: forward --unread-for=2m/,
  );
});

test("mistakes are refused without repeating the URL", async () => {
  const node = await startNode();
  const cases = [
    ["ops", /Say where to forward to/],
    ["--slack hooks.example/s3cret", /starts with https/],
    ["--ntfy https://s3cret@127.0.0.1/", /ends with its topic/],
    ["--ntfy env:UNSET_URL", /UNSET_URL is empty/],
    ["--ntfy env:https://127.0.0.1/s3cret", /name of a variable/],
    ["https://127.0.0.1/s3cret --exec true", /not a target/],
    ["--exec true --webhook http://127.0.0.1/s3cret", /do not go together/],
    ["--exec true --name ../x", /not a forwarder's name/],
  ];
  for (const [line, words] of cases) {
    const outcome = await node.run(["forward", ...line.split(" ")]);
    expectFailure(outcome, 2, words);
    expect(outcome.stderr).not.toContain("s3cret");
  }
});
