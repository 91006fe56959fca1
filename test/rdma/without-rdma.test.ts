import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import * as rdma from "../../src/rdma/index.js";

const run = promisify(execFile);
const hasDevice = existsSync("/sys/class/infiniband") && readdirSync("/sys/class/infiniband").length > 0;
const to = { host: "localhost", port: 7471 };

test("without the development files the host addon is built, and the library says how to add RDMA", async () => {
  const out = mkdtempSync(`${tmpdir()}/rdma-chat-build-`);
  onTestFinished(() => rmSync(out, { recursive: true }));
  // CMake looks for headers under the empty folder only.
  const hidden = [`--CDCMAKE_FIND_ROOT_PATH=${out}`, "--CDCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"];
  const build = await run("node_modules/.bin/cmake-js", ["build", "--out", out, ...hidden]);
  expect(build.stderr).toMatch(/only TCP will work.*librdmacm-dev/);
  expect(readdirSync(`${out}/Release`)).toEqual(["host.node"]);

  const script = `import("rdma-chat/rdma").then((rdma) => rdma.listDevices()).catch((e) => console.log(e.code, e.message))`;
  const env = { ...process.env, RDMA_CHAT_NATIVE_DIR: `${out}/Release` };
  const { stdout } = await run(process.execPath, ["-e", script], { env });
  expect(stdout).toMatch(/^ENOTBUILT .*librdmacm-dev.*rdma-core-devel.*npm run setup/);
  expect(stdout).toContain(`--prefix '${process.cwd()}'`);
});

test.skipIf(hasDevice)("without a device every entry point says so, and says how to make one", async () => {
  const missing = { code: "ENODEV", message: expect.stringContaining("rdma link add") };
  expect(rdma.availability()).toEqual({ ok: false, ...missing });
  for (const emitter of [
    () => rdma.connect(to),
    () => rdma.createServer().listen(),
    () => rdma.createListener().listen(),
  ]) {
    expect((await once(emitter(), "error"))[0]).toMatchObject(missing);
  }
  for (const call of [rdma.listDevices, rdma.createQueuePair, rdma.createDatagramQueuePair]) {
    expect(call).toThrow(expect.objectContaining(missing));
  }
  await expect(rdma.openConnection(to)).rejects.toMatchObject(missing);
  await expect(rdma.resolveRoute(to)).rejects.toMatchObject(missing);
});

test.each([
  ["port must be a whole number from 1 to 65535, not 70000.", () => rdma.connect({ ...to, port: 70_000 })],
  ["host must be a non-empty string, not undefined.", () => rdma.connect({ port: 7471 })],
  ["tos must be a whole number from 0 to 255, not 256.", () => rdma.connect({ ...to, tos: 256 })],
  ["signal must be an AbortSignal, not true.", () => rdma.connect({ ...to, signal: true })],
  [
    "ringSizeBytes must be a whole number from 8192 to 16777216, not 1.",
    () => rdma.createServer({ ringSizeBytes: 1 }),
  ],
  ["options must be an object, not null.", () => rdma.createQueuePair(null)],
  [
    "privateData has 57 bytes, and the limit is 56.",
    () => rdma.openConnection({ ...to, privateData: "x".repeat(57) }),
  ],
  [
    "group must be a multicast IP address, such as 239.255.74.71.",
    () => rdma.joinMulticast({ group: "127.0.0.1" }),
  ],
])("a bad argument is named: %s", async (message, call) => {
  await expect(async () => call()).rejects.toMatchObject({ name: "RdmaError", message });
});
