import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RetentionPolicy } from "@nats-io/jetstream";
import { nkeys } from "@nats-io/transport-node";
import { beforeAll, expect, test } from "vitest";
import { freePort, spawnChat, startNode, type TestNode, tempDir } from "../support/cluster.js";
import { arrival, outsider, spawnBridge, startBridge, startNats } from "./nats.js";
import { newOperator } from "./operator.js";

const east = ["east", "ops"];
const failure = (status: number, cause: RegExp) => ({ status, stderr: expect.stringMatching(cause) });
let node: TestNode;

beforeAll(async () => {
  node = await startNode({ keys: "local" });
});

test.each([
  ["--cluster east ops", /Name the NATS server/],
  ["--nats URL ops", /Name this cluster/],
  ["--nats URL --cluster a/b ops", /not a cluster name/],
  ["--nats URL --cluster east @alice", /direct messages never leave/],
  ["--nats URL --cluster east ops,dev", /Put spaces between rooms/],
  ["--nats URL --cluster east --stream a.b ops", /not a stream name/],
  ["--nats URL --cluster east --creds /nonexistent ops", /Cannot read "\/nonexistent"/],
  ["--nats URL --cluster east --creds package.json ops", /not a NATS credentials file/],
  ["--nats http://al:hunter2@127.0.0.1 --cluster east ops", /^rdma-chat: --nats takes nats:[^@]*$/],
])("bridge %s is exit 2", async (line, cause) => {
  const args = line.replace("URL", `127.0.0.1:${await freePort()}`).split(" ");
  expect(await node.run(["bridge", ...args])).toMatchObject(failure(2, cause));
});

test("with no daemon it is exit 3", async () => {
  const args = ["bridge", "--nats", `127.0.0.1:${await freePort()}`, "--cluster", ...east];
  expect((await spawnChat(args).exited).status).toBe(3);
});

test("a password comes from the URL or the environment, and is never logged", async () => {
  const { url } = await startNats('authorization { user: al, password: "hunter@2" }');
  const inUrl = await startBridge(node, url.replace("//", "//al:hunter%402@"), east);
  await startBridge(node, url, [...east, "--user", "al"], { env: { NATS_PASSWORD: "hunter@2" } });
  const wrong = await spawnBridge(node, url.replace("//", "//al:hunter3@"), east).exited;
  expect(wrong).toMatchObject(failure(1, /refused the credentials/));
  expect(inUrl.stdout + wrong.stdout + wrong.stderr).not.toContain("hunter");
});

test("a token and an nkey are taken", async () => {
  const user = nkeys.createUser();
  const seed = join(tempDir(), "user.nk");
  writeFileSync(seed, `${Buffer.from(user.getSeed())}\r\n`);
  const byToken = await startNats("authorization { token: s3cret }");
  const byKey = await startNats(`authorization { users: [{ nkey: ${user.getPublicKey()} }] }`);
  const bridges = [
    await startBridge(node, byToken.url, east, { env: { NATS_TOKEN: "s3cret" } }),
    await startBridge(node, byKey.url, [...east, "--nkey", seed]),
  ];
  for (const bridge of bridges) expect(bridge.stdout).toContain("stream-made");
});

test("TLS checks the server, shows a client certificate, and is never given up", async () => {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(tempDir(), name));
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nats -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
  const secure = await startNats(
    `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${cert}", verify: true }`,
  );
  const own = ["--tls-cert", cert, "--tls-key", key];
  await startBridge(node, secure.url, [...east, "--tls-ca", cert, ...own]);
  expect(await spawnBridge(node, secure.url, [...east, ...own]).exited).toMatchObject(
    failure(1, /TLS .* self-signed/),
  );
  const misnamed = secure.url.replace("127.0.0.1", "localhost");
  expect(await spawnBridge(node, misnamed, [...east, "--tls-ca", cert, ...own]).exited).toMatchObject(
    failure(1, /does not match/),
  );
  const plain = (await startNats()).url.replace("nats:", "tls:");
  expect(await spawnBridge(node, plain, east).exited).toMatchObject(failure(1, /TLS with NATS/));
});

test("a stream that exists is used as it is, unless it would drop messages", async () => {
  const server = await startNats();
  const { manager, stored } = await outsider(server);
  await manager.streams.add({ name: "Own", subjects: ["Own.>"], max_msg_size: 5000 });
  await manager.streams.add({ name: "queue", subjects: ["queue.>"], retention: RetentionPolicy.Workqueue });
  await node.send("#ops", "x".repeat(6000));
  await startBridge(node, server.url, [...east, "--stream", "Own"]);
  await expect
    .poll(() => stored("Own"), { timeout: 30_000 })
    .toMatchObject([{ subject: "Own.ops.east", shortened: true }]);
  expect(await spawnBridge(node, server.url, [...east, "--stream", "queue"]).exited).toMatchObject(
    failure(2, /workqueue retention/),
  );
});

test("the rights that the manual gives a bridge are enough, and too few to speak for another cluster", async () => {
  const [rights] = /^publish: .*?^subscribe: .*?$/ms.exec(readFileSync("docs/bridge.md", "utf8"));
  const users = `[{ user: admin, password: a }, { user: east, password: e, permissions: { ${rights} } }]`;
  const server = await startNats(`no_auth_user: admin\nauthorization { users: ${users} }`);
  const { manager, post, stored } = await outsider(server);
  await manager.streams.add({ name: "rdma-chat", subjects: ["rdma-chat.>"] });
  await post("rdma-chat.other.ci", { text: "elsewhere" });
  await post("rdma-chat.rights.ci", { text: "in" });
  await node.send("#rights", "out");
  const url = server.url.replace("//", "//east:e@");
  const bridge = await startBridge(node, url, ["east", "rights"]);
  await arrival(node, "in");
  const floors = async () =>
    (await manager.consumers.list("rdma-chat").next()).map(({ ack_floor }) => ack_floor.stream_seq);
  await expect.poll(floors, { timeout: 30_000 }).toEqual([3]);
  expect(bridge.stdout).not.toContain("retrying");
  await spawnBridge(node, url, ["west", "rights"]).waitFor(/Cannot export #rights.*Permissions Violation/);
  expect((await stored()).map(({ subject }) => subject).slice(2)).toEqual(["rdma-chat.rights.east"]);
});

test("a credentials file is taken, also as Windows saves it, and another operator's is not", async () => {
  const { config, creds } = newOperator();
  const { url } = await startNats(config);
  const withCreds = (text: string) => {
    const path = join(tempDir(), "user.creds");
    writeFileSync(path, text);
    return [...east, "--creds", path];
  };
  await startBridge(node, url, withCreds(`\ufeff${creds.replaceAll("\n", "\r\n")}`));
  const otherOperator = await spawnBridge(node, url, withCreds(newOperator().creds)).exited;
  expect(otherOperator).toMatchObject(failure(1, /refused the credentials/));
});
