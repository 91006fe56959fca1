import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test, vi } from "vitest";
import { hostAt, Machine } from "../../bench/setup/machine.js";
import { reservePort } from "../../src/reserve-port.js";
import { cleanUp, tempDir } from "../support/cleanup.js";
import { freePort } from "../support/ports.js";

vi.mock("node:crypto", async (original) => {
  const crypto = await original();
  return { ...crypto, randomInt: vi.fn(crypto.randomInt) };
});

const drawNext = (port) => vi.mocked(randomInt).mockReturnValueOnce(port);

test("a reserved port is passed over, although nothing listens on it", async () => {
  const taken = await freePort();
  drawNext(taken);
  expect(await freePort()).not.toBe(taken);
});

test("a port on which another program listens is passed over", async () => {
  const server = createServer().listen(0, "127.0.0.1");
  cleanUp(() => server.close());
  await once(server, "listening");
  const { port } = server.address();
  drawNext(port);
  expect(await freePort()).not.toBe(port);
});

test("a benchmark keeps away from a test's port while that test's daemon is down", async () => {
  const taken = await freePort();
  // The first draw is where another host's ports would start.
  drawNext(taken - 1);
  const machine = await Machine.on(hostAt(), tempDir());
  cleanUp(() => machine.close());
  drawNext(taken);
  expect(await machine.newPort()).not.toBe(taken);
});

test("an address that this machine does not have is reported at once", async () => {
  await expect(reservePort("192.0.2.77")).rejects.toMatchObject({ code: "EADDRNOTAVAIL" });
});
