import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { notifySystemd, peerCredentials, tryLock, userId, userName } from "../../src/daemon/system/host.js";

const folder = mkdtempSync(join(tmpdir(), "host-addon-"));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

async function acceptedFd(address, use) {
  const server = createServer().listen(address);
  await once(server, "listening");
  const client = connect(address.path ? address : { ...address, port: server.address().port });
  const [socket] = await once(server, "connection");
  try {
    use(socket._handle.fd);
  } finally {
    socket.destroy();
    client.destroy();
    server.close();
  }
}

test("a unix socket names the process at its other end", () =>
  acceptedFd({ path: join(folder, "s") }, (fd) =>
    expect(peerCredentials(fd)).toEqual({ uid: process.getuid(), gid: process.getgid(), pid: process.pid }),
  ));

test("a TCP socket and a bad fd have no credentials", async () => {
  await acceptedFd({ host: "127.0.0.1", port: 0 }, (fd) => expect(() => peerCredentials(fd)).toThrow());
  expect(() => peerCredentials(-1)).toThrow(/getsockopt/);
  expect(() => peerCredentials("0")).toThrow(/number/);
});

test("users are found by number and by name, and look-alikes are not", async () => {
  expect(await userName(0)).toBe("root");
  expect(await userId("root")).toBe(0);
  for (const uid of [3_999_999_123, 2 ** 32, -1, 0.5, Number.NaN]) expect(await userName(uid)).toBeNull();
  for (const name of ["no-such-user-here", "", "root\0x"]) expect(await userId(name)).toBeNull();
});

test("a lock has one holder until its fd closes", () => {
  const [first, second] = [openSync(join(folder, "lock"), "w"), openSync(join(folder, "lock"), "w")];
  expect([tryLock(first), tryLock(second)]).toEqual([true, false]);
  closeSync(first);
  expect(tryLock(second)).toBe(true);
  closeSync(second);
  expect(() => tryLock(-1)).toThrow(/flock/);
});

test.each([
  ["a path", join(folder, "notify")],
  ["an abstract name", `@${folder}`],
])("systemd is notified on %s", async (_kind, address) => {
  const program = [
    "import socket, sys",
    "s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)",
    "s.bind(sys.argv[1].replace('@', chr(0), 1))",
    "print('bound', flush=True)",
    "print(s.recv(100).decode())",
  ].join("\n");
  const lines = createInterface(spawn("python3", ["-c", program, address]).stdout)[Symbol.asyncIterator]();
  await lines.next();
  vi.stubEnv("NOTIFY_SOCKET", address);
  notifySystemd("READY=1");
  expect((await lines.next()).value).toBe("READY=1");
});

test("a stale or absent notify socket is no error", () => {
  for (const address of ["", join(folder, "gone"), "/".repeat(500)]) {
    vi.stubEnv("NOTIFY_SOCKET", address);
    expect(() => notifySystemd("READY=1")).not.toThrow();
  }
});
