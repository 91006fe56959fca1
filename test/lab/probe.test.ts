// Debian's own rping and ibv_rc_pingpong are the other side throughout.
import { describe, expect, test } from "vitest";
import { lab, labOnly, useProvider } from "../support/lab.js";
import { chat } from "./fabric-commands.js";

const [ours, stock] = lab.guests;
const probe = (words: string) => `${chat} probe ${words} --json --timeout 90s`;

async function stockServer(command: string, listening: string) {
  const server = await stock.spawn(command);
  await stock.run(`until ${listening} | grep -q :${stock.port}; do sleep 0.1; done`);
  return server;
}

async function ourServer(words: string) {
  const server = await ours.spawn(probe(`${words} -p ${ours.port}`));
  await server.waitFor("Waiting");
  return server;
}

function expectMeasured({ status, stdout, stderr }, expected) {
  expect(status, stderr).toBe(0);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ peer: stock.address, device: ours.device, ...expected });
  expect(result.minUs).toBeGreaterThan(0);
  expect(result.p99Us).toBeGreaterThanOrEqual(result.medianUs);
  // The mean lies between the extremes, and with so few exchanges p99 is the slowest.
  expect(1e6 / result.exchangesPerSecond).toBeGreaterThan(result.minUs * 0.9);
  expect(1e6 / result.exchangesPerSecond).toBeLessThan(result.p99Us * 1.1);
}

describe.each(["rxe", "siw"] as const)("rping on %s", (provider) => {
  useProvider(provider);

  test("is served, with its data intact", async () => {
    const server = await ourServer("rping");
    await stock.run(`rping -c -V -C 20 -S 5000 -a ${ours.address} -p ${ours.port}`);
    expectMeasured(await server.exited, { role: "server", exchanges: 20, sizeBytes: 5000 });
  });

  test("serves the probe", async () => {
    const server = await stockServer(
      `rping -s -V -v -a ${stock.address} -p ${stock.port}`,
      "rdma resource show cm_id",
    );
    expectMeasured(await ours.exec(probe(`rping ${stock.address}:${stock.port} -n 20`)), {
      role: "client",
      exchanges: 20,
    });
    expect(await server.exited).toMatchObject({ status: 0, stdout: expect.stringContaining("rdma-chat-19") });
  });

  if (provider === "siw") {
    labOnly("has no pingpong beside it, and the probe says why", async () => {
      expect(await ours.exec(probe("pingpong"))).toMatchObject({
        status: 1,
        stderr: expect.stringContaining("iWARP"),
      });
    });
  }
});

describe("ibv_rc_pingpong", () => {
  // -e sleeps on events; polling would take the emulator's only core from the kernel's own RDMA work.
  const pingpong = (words: string) => `ibv_rc_pingpong -e -d ${stock.device} ${words}`;

  labOnly("is served", async () => {
    const server = await ourServer("pingpong -n 50");
    expect(await stock.run(pingpong(`-g 1 -n 50 -p ${ours.port} ${ours.address}`))).toContain("50 iters");
    expectMeasured(await server.exited, { role: "server", exchanges: 50, sizeBytes: 4096 });
  });

  labOnly("serves the probe, also when the addresses go over another network", async () => {
    const server = await stockServer(pingpong(`-g 1 -n 50 -p ${stock.port}`), "ss -ltn");
    expectMeasured(await ours.exec(probe(`pingpong ${stock.plainAddress}:${stock.port} -n 50`)), {
      peer: stock.plainAddress,
      exchanges: 50,
    });
    expect(await server.exited).toMatchObject({ status: 0, stdout: expect.stringContaining("50 iters") });
  });

  labOnly("without -g is told to give one", async () => {
    const server = await ourServer("pingpong");
    await stock.exec(pingpong(`-p ${ours.port} ${ours.address}`));
    expect(await server.exited).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringContaining("-g"),
    });
  });

  labOnly("with another count is no success", async () => {
    await stockServer(pingpong(`-g 1 -n 5 -p ${stock.port}`), "ss -ltn");
    // The stock tool may leave before or after its adapter has taken the sixth message.
    expect(
      await ours.exec(`${chat} probe pingpong ${stock.address}:${stock.port} --timeout 8s`),
    ).toMatchObject({
      status: expect.toBeOneOf([1, 4]),
      stdout: "",
      stderr: expect.stringMatching(/after 5 of 1000.*-n 1000/),
    });
  });
});

test("a server that nobody calls gives up with exit 4", async () => {
  const outcome = await ours.exec(`${chat} probe rping -p ${ours.port} --timeout 200ms`);
  expect(outcome).toMatchObject({ status: 4, stderr: expect.stringContaining("No client connected") });
});
