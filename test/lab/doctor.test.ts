import { beforeAll, describe, expect, test } from "vitest";
import { kernelFolder } from "../../lab/image.js";
import { lab, labOnly, quote, skipsLabOnly, useProvider } from "../support/lab.js";
import { LabNode } from "../support/lab-cluster.js";
import { chat, jsonLines } from "./fabric-commands.js";

const [here, there] = lab.guests;
const target = `${there.address}:${there.port}`;

/** `hidden` runs first, in a mount namespace that ends with the command. */
async function doctor(words = "", { hidden = "", prefix = "", user = undefined, timeout = "60s" } = {}) {
  const command = `${prefix} ${chat} doctor --json --timeout ${timeout} ${words}`;
  const { status, stdout, stderr } = await here.exec(
    hidden ? `unshare -m sh -ec ${quote(`${hidden}; ${command}`)}` : command,
    { user },
  );
  const findings = jsonLines(stdout);
  return { status, stderr, findings, failure: findings.find((finding) => finding.status === "fail") };
}

const failure = (code: string, remedy = "") => ({
  status: 1,
  failure: { code, remedy: expect.stringContaining(remedy) },
});

beforeAll(async () => {
  const listener = await there.spawn(`${chat} doctor --listen --port ${there.port}`);
  await listener.waitFor("Answering");
});

async function expectHealthy(kind: string) {
  const { status, findings } = await doctor(target);
  expect(findings.filter(({ status }) => status === "ok").map(({ check }) => check)).toEqual(
    expect.arrayContaining(["port", "access", "self", "route", "connect", "small", "full"]),
  );
  expect(findings.find(({ check }) => check === "route").text).toContain(here.device);
  if (lab.emulated)
    expect(findings[0].port).toMatchObject({ kind, mtu: 1024, interfaces: [{ name: "eth0", mtu: 1500 }] });
  expect(status).toBe(0);
}

describe.skipIf(skipsLabOnly)("on this node, doctor finds", () => {
  const restoreAddresses = `ip link set eth0 up && ip address replace ${here.address}/24 dev eth0 && ip address replace ${here.address6}/64 dev eth0 nodad`;

  test("no device", async () => {
    await here.removeDevice();
    expect(await doctor()).toMatchObject(failure("no-device", "rdma link add rxe0 type rxe netdev eth0"));
  });

  test.each([
    ["no provider", "mount -t tmpfs none /etc/libibverbs.d", "no-provider", "ibverbs-providers"],
    ["no library", "mount --bind /dev/null /usr/lib/*/librdmacm.so.1", "no-library", "librdmacm1"],
    [
      "a container without /dev/infiniband",
      "mount -t tmpfs none /dev/infiniband",
      "no-device-file",
      "--device",
    ],
  ])("%s", async (_, hidden, code, remedy) => {
    expect(await doctor("", { hidden })).toMatchObject(failure(code, remedy));
  });

  test("no permission", async () => {
    here.undoLater("chmod 666 /dev/infiniband/*");
    await here.run("chmod 600 /dev/infiniband/*");
    expect(await doctor("", { user: "alice" })).toMatchObject(failure("no-permission", "chmod"));
  });

  test("rdma_ucm not loaded", async () => {
    here.undoLater(
      `insmod ${quote(kernelFolder("rxe"))}/modules/*-rdma_ucm.ko && chmod 666 /dev/infiniband/*`,
    );
    await here.run("rmmod rdma_ucm");
    expect(await doctor()).toMatchObject(failure("module-not-loaded", "modprobe -a rdma_ucm`"));
  });

  test.each([
    ["a port that is down", "ip link set eth0 down", "port-down", "ip link set eth0 up"],
    ["no address", "ip address flush dev eth0 scope global", "no-address", "dev eth0"],
  ])("%s", async (_, fault, code, remedy) => {
    here.undoLater(restoreAddresses);
    await here.run(fault);
    expect(await doctor()).toMatchObject(failure(code, remedy));
  });

  test("too little memlock", async () => {
    expect(await doctor("", { user: "alice", prefix: "prlimit --memlock=8192" })).toMatchObject(
      failure("memlock", "ulimit -l"),
    );
  });

  test("too little memlock for the daemon, though the shell has plenty", async () => {
    const { socket } = await new LabNode(here, { user: "alice", memlockKiB: 8 }).start();
    const outcome = await doctor(`--socket ${socket} ${here.address}:${here.port}`, { user: "alice" });
    expect(outcome).toMatchObject(failure("memlock", "LimitMEMLOCK"));
    expect(
      outcome.findings.filter(({ check }) => ["memlock", "daemon", "self", "connect"].includes(check)),
    ).toMatchObject([
      { status: "ok" },
      { check: "daemon", status: "fail" },
      { status: "ok" },
      { status: "fail", text: expect.stringContaining("memlock limit there") },
    ]);
  });
});

describe("on the way to a host, doctor finds", () => {
  test("nothing wrong where nothing is", () => expectHealthy("RoCE"));

  labOnly("a name on the management network", async () => {
    expect(await doctor(`${there.name}-mgmt`)).toMatchObject(
      failure("not-rdma-network", "192.0.2.1/24 on eth0"),
    );
  });

  test("nobody listening", async () => {
    expect(await doctor(`${there.address}:${there.port + 1}`)).toMatchObject(failure("nobody-listening"));
  });

  test("something that is not rdma-chat", async () => {
    await there.spawn(`rping -s -P -a ${there.address} -p ${there.port + 2}`);
    await there.run(`until rdma resource show cm_id | grep -q :${there.port + 2}; do sleep 0.1; done`);
    expect(await doctor(`${there.address}:${there.port + 2}`)).toMatchObject(failure("not-rdma-chat"));
  });

  test("a program that takes the connection and never replies", async () => {
    const serve = `import { createServer } from "rdma-chat/rdma";
      createServer((socket) => socket.on("error", () => {})).listen(${there.port + 3}, () => console.log("ready"));`;
    await (await there.spawn(`node --input-type=module -e ${quote(serve)}`)).waitFor("ready");
    expect(await doctor(`${there.address}:${there.port + 3}`, { timeout: "5s" })).toMatchObject(
      failure("no-reply"),
    );
  });

  labOnly("MTUs that differ", async () => {
    await there.setMtu(700);
    expect(await doctor(target, { timeout: "8s" })).toMatchObject({
      ...failure("mtu", "eth0 here has 1500"),
      failure: { check: "full", code: "mtu" },
    });
  });

  labOnly("a cable that is cut", async () => {
    await there.cutCable();
    await here.run("ip neighbour flush dev eth0");
    expect(await doctor(target)).toMatchObject(failure("unreachable", "cable"));
  });
});

describe("on iWARP, doctor finds", () => {
  useProvider("siw");

  labOnly("nothing wrong where nothing is", () => expectHealthy("iWARP"));

  labOnly("nobody listening", async () => {
    expect(await doctor(`${there.address}:${there.port + 1}`)).toMatchObject(failure("nobody-listening"));
  });
});
