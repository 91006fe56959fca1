// Each test does the same things with the release and with this checkout, and compares the names that come out.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { Cluster, cleanUp, freePort, tempDir, until } from "../support/cluster.js";
import { type Build, current, forEachRelease, type Release } from "./builds.js";
import { declaredFieldsOf, expectNamesKept, fieldsOf, metricsOf } from "./names.js";

/** Writes a sysfs tree with one RDMA port, which has every counter that the release reads from sysfs. */
function fakeSysfs(release: Release): string {
  const root = tempDir();
  const counters = release
    .internal("fabric/counter-names")
    .counterKinds.map(({ sources }) => sources[0][0])
    .filter((source) => typeof source === "string");
  const files = {
    node_type: "1: CA",
    "ports/1/link_layer": "InfiniBand",
    "ports/1/state": "4: ACTIVE",
    "ports/1/phys_state": "5: LinkUp",
    "ports/1/rate": "100 Gb/sec (4X EDR)",
    "ports/1/gids/0": "fe80:0000:0000:0000:0002:c903:000a:000b",
    ...Object.fromEntries(counters.map((name) => [`ports/1/counters/${name}`, 1])),
  };
  for (const [name, text] of Object.entries(files)) {
    const path = join(root, "class/infiniband/fake0", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `${text}\n`);
  }
  return root;
}

/** Starts two linked daemons of one build. The first has an RDMA port to report on, and serves metrics. */
async function startPair({ daemonBin }: Build, release: Release) {
  const env = { SYSFS_PATH: fakeSysfs(release) };
  const metrics = `127.0.0.1:${await freePort()}`;
  const cluster = new Cluster({ daemonBin, env });
  const node = await cluster.add({ args: ["--metrics", metrics] });
  const peer = await cluster.add({ peers: [node] });
  await cluster.waitForLinks();
  return { node, peer, env, metrics };
}

/** Calls every method with every parameter. The daemon refuses one that it does not know. */
async function useApi(build: Build, release: Release) {
  const { node } = await startPair(build, release);
  const client = await release.connect(node);
  const exchanges = [];
  const call = async (method, params = {}) => {
    const result = await client.call(method, params);
    exchanges.push({ method, params, result });
    return result;
  };
  const notices = [];
  for (const name of Object.keys(release.internal("protocol/api").notifications)) {
    client.on(name, (params) => notices.push({ name, params }));
  }
  const [to, since] = ["#ops", "2000-01-01T00:00:00Z"];

  await call("watch");
  const { cursor } = await call("status");
  await call("subscribe", { to, after: cursor, present: true });
  const { upload } = await call("upload.open", { size: 2 });
  await call("upload.write", { upload, data: "aGk=" });
  const file = { upload, name: "hi.txt" };
  const onceKey = { once: "key", keepOnceMs: 600_000 };
  const { id } = await call("send", {
    to,
    text: "a",
    level: "warn",
    file,
    wait: true,
    timeoutMs: 60_000,
    ...onceKey,
  });
  await call("send", { to, text: "a", ...onceKey });
  await call("send", { to, text: "b", replace: id });
  await call("upload.abort", { upload: (await call("upload.open")).upload });
  await call("wait", { id, for: 1, timeoutMs: 60_000 });
  await call("file.fetch", { id });
  await call("file.read", { id, offset: 0, length: 2 });
  await call("message", { id });
  const remote = { to, from: "ada@far", via: "east" };
  await call("import", {
    ...remote,
    key: "1",
    keepKeyMs: 600_000,
    text: "c",
    level: "info",
    time: new Date().toISOString(),
  });
  await call("history", { to, limit: 10, since, until: "2100-01-01T00:00:00Z" });
  await call("import", { ...remote, key: "2", replacesKey: "1", deleted: true });
  for (const params of [{ before: id }, { after: id }, { oldest: true }, { last: 1 }, { search: "b" }]) {
    await call("history", params);
  }
  await call("mark", { to, read: cursor, joined: true, muted: true });
  await call("resolve", { to });
  await call("delivery", { ids: [id] });
  await call("ping", { node: "node2" });
  for (const method of ["rooms", "who", "peers", "nodes", "counters"]) await call(method);
  const deletion = await call("delete", { id });
  await until(() => notices.some(({ params }) => params.id === deletion.id));
  await until(() => notices.some(({ name }) => name === "changed"));
  for (const params of [{ last: 1 }, { since }, { oldest: true }]) {
    await call("unsubscribe", { subscription: (await call("subscribe", params)).subscription });
  }

  const { ports } = await call("counters");
  const names = [
    ...exchanges.flatMap(({ method, result }) => fieldsOf(result, method)),
    ...notices.flatMap(({ name, params }) => fieldsOf(params, `${name} notification`)),
    ...ports[0].counters.map(({ name, unit }) => `counter ${name} in ${unit}`),
  ];
  return { exchanges, names };
}

/** Provokes errors on a bare socket, because the typed client hides their numbers. */
async function provokeErrors(build: Build, release: Release): Promise<string[]> {
  const { node, peer } = await startPair(build, release);
  const { cursor: foreign } = await peer.call("status", {});
  await peer.stop();
  await until(async () => (await node.call("status", {})).peers.up === 0);
  const imported = await node.call("import", { to: "#ops", from: "ada", via: "east", key: "1", text: "a" });
  const { limits } = release.internal("protocol/limits");
  const request = (method, params = {}) => JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  const lines = [
    "not JSON",
    "{}",
    request("fromTheFuture"),
    request("send"),
    request("send", { to: "#ops", text: "x".repeat(2 ** 20 + 1) }),
    request("send", { to: "nod2:", text: "a" }),
    request("send", { to: "node2", text: "a" }),
    request("send", { to: "#ops", text: "a", wait: true, timeoutMs: 1 }),
    request("subscribe", { after: foreign }),
    request("file.fetch", { id: imported.id }),
    request("delete", { id: imported.id }),
    request("ping", { node: "node2" }),
    ...Array(limits.uploadsPerUser + 1).fill(request("upload.open")),
  ];
  const socket = connect(node.socket);
  cleanUp(() => socket.destroy());
  const answers = createInterface({ input: socket });
  const names: string[] = [];
  for (const line of lines) {
    socket.write(`${line}\n`);
    const { error } = JSON.parse((await once(answers, "line"))[0]);
    if (error)
      names.push(error.data.name, `${error.data.name} is ${error.code}`, ...fieldsOf(error, error.data.name));
  }
  return names;
}

/** Runs every command that can print JSON without an RDMA device. */
async function useCommands(build: Build, release: Release) {
  const { node, env } = await startPair(build, release);
  const [commands, names] = [new Set<string>(), [] as string[]];
  const record = (command, objects) => {
    expect(objects, `the output of ${command} --json`).not.toEqual([]);
    commands.add(command);
    names.push(...objects.flatMap((object) => fieldsOf(object, command)));
    return objects[0];
  };
  const run = async (...args) => record(args[0], await build.json(node, args, { env, input: "hi" }));

  const { id } = await run("send", "ops", "a", "--file", "-", "--name", "hi.txt", "--once", "key");
  await run("send", "ops", "a", "--once", "key");
  await run("send", "ops", "b", "--replace", id);
  await run("get", id, "--output", tempDir());
  await node.call("import", { to: "#ops", from: "ada", via: "east", key: "1", text: "c" });
  await run("delete", (await node.send("#ops", "d")).id);
  await run("history");
  await run("tail", "--all", "--count", "5");
  await (await node.connect()).subscribe();
  for (const command of ["peers", "rooms", "who", "status"]) await run(command);
  await run("ping", "node2", "--count", "1");
  await run("counters", "--all", "--watch", "--interval", "100ms", "--count", "1");

  // The made-up port cannot be opened, so the doctor reports on it and then fails.
  const doctor = build.spawn(node, ["doctor", "--json"], { env });
  await doctor.exited;
  record("doctor", doctor.json);

  // Nothing listens on this port, which gives the bridge something to log.
  const nats = `nats://127.0.0.1:${await freePort()}`;
  const bridge = build.spawn(node, ["bridge", "ops", "--cluster", "west", "--nats", nats, "--json"]);
  await bridge.waitFor(/\}\n/);
  record("bridge", bridge.json.slice(0, 1));
  await bridge.kill();
  return { commands, names };
}

async function scrape(build: Build, release: Release): Promise<string[]> {
  const { node, metrics } = await startPair(build, release);
  // These two series appear only once the link has been measured.
  await until(async () => {
    const [{ rttUs, clockSkewMs }] = (await node.call("peers", {})).peers;
    return rttUs !== null && clockSkewMs !== null;
  });
  return metricsOf(await (await fetch(`http://${metrics}/metrics`)).text());
}

forEachRelease((release) => {
  const onBoth = (collect) => Promise.all([release, current].map((build) => collect(build, release)));

  test("the API keeps its methods, parameters, result fields and notifications", async () => {
    const { methods } = release.internal("protocol/api");
    const { toJSONSchema } = release.load("zod");
    const [released, present] = await onBoth(useApi);

    // The release's own schemas show whether the calls above leave a method or a parameter out.
    expectNamesKept(
      Object.entries(methods).flatMap(([name, { params }]) => [
        name,
        ...declaredFieldsOf(toJSONSchema(params), name),
      ]),
      present.exchanges.flatMap(({ method, params }) => [method, ...fieldsOf(params, method)]),
    );
    expectNamesKept(released.names, present.names);
    for (const { method, result } of present.exchanges) {
      const issues = methods[method].result.safeParse(result).error?.issues ?? [];
      const changed = issues.filter(({ code }) => code !== "unrecognized_keys");
      expect(changed, `fields of ${method} whose type has changed`).toEqual([]);
    }
  });

  test("errors keep their names, numbers and data", async () => {
    const [released, present] = await onBoth(provokeErrors);
    // No request causes these three in a healthy daemon.
    const unprovoked = ["internal", "storage", "no_daemon"];
    expectNamesKept(Object.keys(release.internal("protocol/errors").errorTable), [
      ...released,
      ...unprovoked,
    ]);
    expectNamesKept(released, present);
  });

  test("errors keep their exit statuses", () => {
    const codes = Object.keys(release.internal("protocol/errors").errorTable);
    const statuses = (build) => {
      const { ChatError } = build.load("rdma-chat");
      return codes.map((code) => `${code} exits with ${new ChatError(code, "").exitStatus}`);
    };
    expectNamesKept(statuses(release), statuses(current));
  });

  test("--json keeps its fields", async () => {
    const [released, present] = await onBoth(useCommands);
    const withJson: string[] = [];
    for (const [name, { load }] of Object.entries(release.internal("cli/table").commands)) {
      if ((await load()).default.options.json) withJson.push(name);
    }
    const needRdma = ["probe", "raw", "demo"];
    expectNamesKept(withJson, [...released.commands, ...needRdma]);
    expectNamesKept(released.names, present.names);
  });

  test("the metrics keep their names, types and labels", async () => {
    const [released, present] = await onBoth(scrape);
    expect(released).toContain("rdma_chat_port_sent_packets_total{device}");
    expectNamesKept(released, present);
  });
});
