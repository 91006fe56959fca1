import { expect, test } from "vitest";
import { labOnly } from "../../support/lab.js";
import { echo, Remote, startEcho, stopServer } from "./remote.js";

/** Byte streams from `a` to `b`. */
export function streamTests(a: Remote, b: Remote) {
  const host = b.guest.address;

  test("a stream knows its two ends and counts its bytes", async () => {
    const port = await startEcho(b, host);
    const seen = await a.run(
      async ({ rdma, readAll }, options) => {
        const socket = rdma.connect(options);
        const events = [];
        for (const name of ["connect", "ready", "end", "close"]) socket.on(name, () => events.push(name));
        const closed = new Promise((resolve) => socket.on("close", resolve));
        const text = String(await readAll(socket.end("Grüße")));
        await closed;
        const { localAddress, localPort, remoteAddress, remotePort, device, bytesRead, bytesWritten } =
          socket;
        return {
          text,
          events,
          localAddress,
          localPort,
          remoteAddress,
          remotePort,
          device,
          bytesRead,
          bytesWritten,
        };
      },
      { host, port, localAddress: a.guest.address, tos: 96 },
    );
    expect(seen).toEqual({
      text: "Grüße",
      events: ["connect", "ready", "end", "close"],
      localAddress: a.guest.address,
      localPort: expect.toSatisfy((port) => port > 0),
      remoteAddress: host,
      remotePort: port,
      device: a.guest.device,
      bytesRead: 7,
      bytesWritten: 7,
    });
    await stopServer(b);
  });

  labOnly("a server on every address takes IPv4, IPv6, a name and its own node", async () => {
    const port = await startEcho(b);
    for (const host of [b.guest.address, b.guest.address6, b.guest.name]) {
      expect(await echo(a, { host, port }, host)).toBe(host);
    }
    expect(await echo(b, { host, port })).toBe("hello");
    await stopServer(b);
  });

  test("the server may speak first, and a half-closed stream still carries the answer", async () => {
    const port = await b.run(({ rdma, kept, listen, readAll }, host) => {
      kept.server = rdma.createServer({ allowHalfOpen: true }, async (socket) => {
        socket.write("ready;");
        const request = await readAll(socket);
        setImmediate(() => socket.end(`got ${request}`));
      });
      return listen(kept.server, host);
    }, host);
    const text = await a.run(
      async ({ rdma, readAll }, options) => {
        const socket = rdma.connect(options);
        return String(await readAll(socket.once("data", () => socket.end("this"))));
      },
      { host, port },
    );
    expect(text).toBe("ready;got this");
    await stopServer(b);
  });

  test.each([
    { client: undefined, server: undefined, sizeBytes: 2 ** 21 },
    { client: 8192, server: 2 ** 21, sizeBytes: 2 ** 17 },
    { client: 100_000, server: 8192, sizeBytes: 2 ** 17 },
  ])("writes of all sizes come back whole between rings of $client and $server", async (rings) => {
    const port = await startEcho(b, host, { ringSizeBytes: rings.server });
    const [sent, received] = await a.run(
      async ({ rdma, readAll, randomBytes, digest }, options, sizeBytes) => {
        const data = randomBytes(sizeBytes);
        const socket = rdma.connect(options);
        const sizes = [0, 1, 507, 508, 509, 64, 16_380, 16_381, 3, 70_000];
        const all = readAll(socket);
        for (let at = 0, turn = 0; at < data.length; turn++) {
          const piece = data.subarray(at, at + sizes[turn % sizes.length]);
          at += piece.length;
          if (turn % 3 === 0) await new Promise((resolve) => socket.write(piece, resolve));
          else socket.write(piece);
        }
        socket.end();
        return [digest(data), digest(await all)];
      },
      { host, port, ringSizeBytes: rings.client },
      rings.sizeBytes,
    );
    expect(received).toBe(sent);
    await stopServer(b);
  });

  test("node:tls runs over a stream", async () => {
    const port = await b.run(({ rdma, kept, listen, require }, host) => {
      const secure = require("node:tls").createServer(
        { pskCallback: () => Buffer.alloc(32, 7), ciphers: "TLS_CHACHA20_POLY1305_SHA256" },
        (socket) => socket.pipe(socket),
      );
      // TLS may still have data to echo when the stream beneath it sees the client's end.
      kept.server = rdma.createServer({ allowHalfOpen: true }, (socket) => secure.emit("connection", socket));
      return listen(kept.server, host);
    }, host);
    const seen = await a.run(
      async ({ rdma, once, readAll, randomBytes, require }, options) => {
        const socket = require("node:tls").connect({
          socket: rdma.connect(options),
          pskCallback: () => ({ psk: Buffer.alloc(32, 7), identity: "test" }),
          ciphers: "TLS_CHACHA20_POLY1305_SHA256",
          checkServerIdentity: () => undefined,
        });
        await once(socket, "secureConnect");
        const data = randomBytes(2 ** 20);
        return { protocol: socket.getProtocol(), same: data.equals(await readAll(socket.end(data))) };
      },
      { host, port },
    );
    expect(seen).toEqual({ protocol: "TLSv1.3", same: true });
    await stopServer(b);
  });

  test.each(["paused", "stopped"])(
    "a %s reader holds the writer back, with no RNR and no loss",
    async (how) => {
      const countRnr = () =>
        b.guest.run("cat /sys/class/infiniband/*/ports/*/hw_counters/{send_rnr_err,out_of_buffer} || true");
      const before = await countRnr();
      if (b.guest.device === "rxe0") expect(before).toMatch(/^\d+\n$/);
      const port = await b.run(({ rdma, kept, listen, once }, host) => {
        kept.server = rdma.createServer({ ringSizeBytes: 32_768 });
        kept.accepted = once(kept.server, "connection");
        return listen(kept.server, host);
      }, host);
      await a.run(
        ({ rdma, kept }, options) => {
          kept.socket = rdma.connect(options);
        },
        { host, port },
      );
      await b.run(async ({ kept }) => {
        [kept.socket] = await kept.accepted;
      });
      if (how === "stopped") await b.process.signal("SIGSTOP");
      const stalled = await a.run(async ({ kept, once, digest }) => {
        const lines = Array.from({ length: 20_000 }, (_, index) => `line ${index}\n`.padStart(32));
        for (const line of lines) kept.socket.write(line);
        await once(kept.socket.end().setTimeout(1000), "timeout");
        return { written: kept.socket.bytesWritten, digest: digest(lines.join("")) };
      });
      if (how === "stopped") await b.process.signal("SIGCONT");
      // The stream's own 64 KiB, the batch that crossed that mark, and one window.
      expect(stalled.written).toBeGreaterThan(0);
      expect(stalled.written).toBeLessThan(65_536 + 2 * 32_768);
      expect(await b.run(async ({ kept, readAll, digest }) => digest(await readAll(kept.socket)))).toBe(
        stalled.digest,
      );
      await a.run(({ kept, require }) => require("node:stream/promises").finished(kept.socket.resume()));
      await stopServer(b);
      expect(await countRnr()).toBe(before);
    },
  );

  test("what was written before destroy() still arrives", async () => {
    const port = await b.run(({ rdma, kept, listen, readAll }, host) => {
      kept.server = rdma.createServer();
      kept.all = new Promise((resolve) => kept.server.on("connection", (socket) => resolve(readAll(socket))));
      return listen(kept.server, host);
    }, host);
    await a.run(
      async ({ rdma, once }, options) => {
        const socket = rdma.connect(options);
        await once(socket, "connect");
        socket.write("last ");
        socket.write("words");
        await once(socket.destroy(), "close");
      },
      { host, port },
    );
    expect(await b.run(async ({ kept }) => String(await kept.all))).toBe("last words");
    await stopServer(b);
  });

  test("a peer that hangs up in the middle of a write always reads as EPIPE", async () => {
    const port = await b.run(({ rdma, kept, listen }, host) => {
      kept.server = rdma.createServer((socket) => socket.once("data", () => socket.destroy()));
      return listen(kept.server, host);
    }, host);
    for (let round = 0; round < 10; round++) {
      const error = await a.run(
        ({ rdma, once, failure }, options) =>
          failure(once(rdma.connect(options).end(Buffer.alloc(2 ** 20)), "close")),
        { host, port },
      );
      expect(error).toMatchObject({ code: "EPIPE" });
    }
    await stopServer(b);
  });

  test("a killed peer ends the stream, and a waiting write fails", async () => {
    const victim = await new Remote(b.guest).start();
    const port = await victim.run(({ rdma, listen }, host) => listen(rdma.createServer(), host), host);
    await a.run(
      async ({ rdma, kept, once, failure }, options) => {
        const socket = rdma.connect(options);
        await once(socket, "connect");
        socket.write(Buffer.alloc(2 ** 21));
        kept.outcome = failure(once(socket, "close"));
      },
      { host, port },
    );
    await victim.process.signal("SIGKILL");
    expect(await a.run(({ kept }) => kept.outcome)).toMatchObject({ code: "EPIPE" });
  });
}
