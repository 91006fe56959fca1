import { expect, test } from "vitest";
import { labOnly } from "../../support/lab.js";
import { connectError, type Remote, startEcho, stopServer } from "./remote.js";

const error = (code, words) => ({ name: "RdmaError", code, message: expect.stringMatching(words) });

/** Each way in which connecting or listening fails has its own code and names its cause. */
export function failureTests(a: Remote, b: Remote) {
  const { address: host, port } = b.guest;
  const listenError = (host, port) =>
    b.run(
      ({ rdma, listen, failure }, host, port) => failure(listen(rdma.createServer(), host, port)),
      host,
      port,
    );

  test("nobody listening", async () => {
    expect(await connectError(a, { host, port })).toMatchObject(
      error("ECONNREFUSED", `Nobody is listening for RDMA on ${host}:${port}`),
    );
  });

  labOnly("a host that is unknown, absent, loopback or on a network without RDMA", async () => {
    const to = (host, more = {}) => connectError(a, { host, port, ...more });
    expect(await to("nosuch.invalid")).toMatchObject(error("ENOTFOUND", "Unknown host nosuch.invalid"));
    expect(await to("localhost")).toMatchObject(error("ELOOPBACK", "loopback"));
    expect(await to(b.guest.plainAddress)).toMatchObject(error("ENOTRDMA", "has no RDMA device"));
    expect(await to(host, { localAddress: a.guest.plainAddress })).toMatchObject(
      error("ENOTRDMA", `${a.guest.plainAddress} has no RDMA device`),
    );
    expect(await to(host, { localAddress: host })).toMatchObject(
      error("EADDRNOTAVAIL", "not an address of this"),
    );
    // On the lab's own cable, where no guest has this address.
    expect((await to("192.0.2.99", { timeoutMs: 1000 })).code).toMatch(/^(EHOSTUNREACH|ETIMEDOUT)$/);
  });

  labOnly("a port that is taken, and an address without a device", async () => {
    const taken = await startEcho(b, host);
    expect(await listenError(host, taken)).toMatchObject(error("EADDRINUSE", `port ${taken}`));
    expect(await listenError(b.guest.plainAddress, 0)).toMatchObject(error("ENOTRDMA", "has no RDMA device"));
    await stopServer(b);
  });

  test.each([
    ["0.0.0.0", "0.0.0.0"],
    ["0.0.0.0", host],
    [host, undefined],
  ])("a port that %s has taken is in use for %s too", async (owner, other) => {
    const taken = await startEcho(b, owner);
    expect(await listenError(other, taken)).toMatchObject(error("EADDRINUSE", `port ${taken}`));
    await stopServer(b);
  });

  test("a full server refuses, and tells its owner", async () => {
    const port = await startEcho(b, host);
    await b.run(({ kept, once }) => {
      kept.server.maxConnections = 0;
      kept.drop = once(kept.server, "drop");
    });
    expect(await connectError(a, { host, port })).toMatchObject(error("EREJECTED", "cannot take more"));
    expect(await b.run(async ({ kept }) => (await kept.drop)[0].remoteAddress)).toBe(a.guest.address);
    await stopServer(b);
  });

  test("a listener that is no stream server, and one that never answers", async () => {
    const port = await b.run(({ rdma, kept, listen }, host) => {
      kept.server = rdma
        .createListener(() => {})
        .once("request", (request) => request.accept().catch(() => {}));
      return listen(kept.server, host);
    }, host);
    expect(await connectError(a, { host, port })).toMatchObject(error("EPROTO", "not rdma-chat"));
    expect(await connectError(a, { host, port, timeoutMs: 500 })).toMatchObject(error("ETIMEDOUT", "500 ms"));
    await stopServer(b);
  });

  test.each([
    ["a message shorter than a header", [[1]]],
    ["credits that were never spent", [[0, 0, 0, 9]]],
    [
      "data after the end",
      [
        [3, 0, 0, 0],
        [1, 0, 0, 0, 65],
      ],
    ],
  ])("a peer that sends %s is cut off", async (_, messages) => {
    const port = await b.run(({ rdma, kept, listen }, host) => {
      kept.codes = [];
      kept.server = rdma.createServer({ allowHalfOpen: true }, (socket) =>
        socket.on("error", ({ code }) => kept.codes.push(code)).write("hello"),
      );
      return listen(kept.server, host);
    }, host);
    await a.run(
      async ({ rdma }, options, messages) => {
        // The offer as docs/library.md gives it: version 1, 16 slots of 1,024 bytes.
        const privateData = Buffer.from("524443530100001000000400", "hex");
        const connection = await rdma.openConnection({ ...options, privateData });
        await connection.send(Buffer.from([1, 0, 0, 0]));
        // The server has handed the socket over once it says hello.
        await connection.receive();
        for (const message of messages) connection.send(Buffer.from(message)).catch(() => {});
        await connection.closed;
      },
      { host, port },
      messages,
    );
    await stopServer(b);
    expect(await b.run(({ kept }) => kept.codes)).toEqual(["EPROTO"]);
  });
}
