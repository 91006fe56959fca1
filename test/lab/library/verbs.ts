import { expect, test } from "vitest";
import { type Remote, stopServer } from "./remote.js";

/** Plain rdma_cm connections from `a` to `b`. */
export function verbsTests(a: Remote, b: Remote, provider: string) {
  const host = b.guest.address;

  /** Leaves each side's end in `kept.connection`. */
  async function connectBoth(options = {}, serverOptions = options) {
    const port = await b.run(
      ({ rdma, kept, listen, once }, host, options) => {
        const listener = rdma.createListener();
        kept.accepted = once(listener, "request").then(([request]) => {
          listener.close();
          return request.accept({ ...options, privateData: "welcome" });
        });
        return listen(listener, host);
      },
      host,
      serverOptions,
    );
    const end = async ({ rdma, kept }, options) => {
      kept.connection = await (options ? rdma.openConnection(options) : kept.accepted);
      return String(kept.connection.privateData).replace(/\0+$/, "");
    };
    return Promise.all([a.run(end, { ...options, host, port, privateData: "knock" }), b.run(end)]);
  }

  const closeBoth = () => Promise.all([a, b].map((side) => side.run(({ kept }) => kept.connection.close())));

  /** A region of `b` that is filled with 0xbb. */
  const offer = (access) =>
    b.run(({ kept }, access) => {
      kept.region = kept.connection.register(8192, access);
      kept.region.buffer.fill(0xbb);
      return { address: kept.region.address, rkey: kept.region.rkey };
    }, access);

  test("private data goes both ways, and messages keep their bounds and order", async () => {
    expect(await connectBoth({ sendDepth: 4, receiveDepth: 64 })).toEqual(["welcome", "knock"]);
    const sizes = [0, 1, 128, 129, 4096, ...Array.from({ length: 40 }, (_, index) => index)];
    await a.run(async ({ kept }, sizes) => {
      const scratch = Buffer.alloc(4096);
      const sends = sizes.map((size, index) => kept.connection.send(scratch.fill(index).subarray(0, size)));
      await Promise.all([...sends, kept.connection.close()]);
    }, sizes);
    const messages = await b.run(async ({ kept }) => {
      const messages = [];
      for await (const message of kept.connection) messages.push(message);
      return messages;
    });
    expect(messages).toEqual(sizes.map((size, index) => Buffer.alloc(size, index)));
  });

  test("a refusal carries its private data", async () => {
    const port = await b.run(({ rdma, kept, listen }, host) => {
      kept.server = rdma.createListener((request) => request.reject("not today"));
      return listen(kept.server, host);
    }, host);
    const error = await a.run(({ rdma, failure }, to) => failure(rdma.openConnection(to)), { host, port });
    expect(error.code).toBe("EREJECTED");
    expect(String(error.privateData)).toMatch(/^not today\0*$/);
    await stopServer(b);
  });

  test("a message over the limit is refused before it is sent", async () => {
    await connectBoth({ maxMessageBytes: 16 });
    const error = await a.run(({ kept, failure }) => failure(kept.connection.send("x".repeat(17))));
    expect(error).toMatchObject({
      code: "EMSGSIZE",
      message: "The message has 17 bytes, and the limit is 16.",
    });
    await closeBoth();
  });

  // iWARP has no RNR retry.
  if (provider !== "siw") {
    test.each(["connecting", "accepting"])(
      "the %s side outwaits a single buffer, though asked for no retries",
      async (side) => {
        const bare = { receiveDepth: 1, retryCount: 0, rnrRetryCount: 0 };
        const [sender, receiver] = side === "connecting" ? [a, b] : [b, a];
        await (sender === a ? connectBoth({}, bare) : connectBoth(bare, {}));
        await sender.run(async ({ kept }) => {
          const [first, ...rest] = ["1", "2", "3"].map((text) => kept.connection.send(text));
          kept.rest = Promise.all(rest);
          await first;
        });
        const three = async ({ kept }) =>
          (await Promise.all([1, 2, 3].map(() => kept.connection.receive()))).join();
        expect(await receiver.run(three)).toBe("1,2,3");
        await sender.run(({ kept }) => kept.rest);
        await closeBoth();
      },
    );

    test("with no retries, a send that meets no buffer says so", async () => {
      await connectBoth({ rnrRetryCount: 0 }, { receiveDepth: 1 });
      const errors = await a.run(({ kept, failure }) =>
        Promise.all(["1", "2"].map((text) => failure(kept.connection.send(text)))),
      );
      expect(errors).toMatchObject([null, { code: "ERNR" }]);
      await closeBoth();
    });
  }

  test("WRITE and READ move exactly their span", async () => {
    await connectBoth();
    const remote = await offer({ remoteRead: true, remoteWrite: true });
    const local = await a.run(async ({ kept }, { address, rkey }) => {
      const region = kept.connection.register(8192);
      region.buffer.fill(0xaa);
      await kept.connection.write(region, { address: address + 100n, rkey }, { offset: 7, length: 5000 });
      region.buffer.fill(0);
      await kept.connection.write(region, { address, rkey }, { length: 0 });
      await kept.connection.read(region, { address, rkey }, { length: 0 });
      await kept.connection.read(region, { address, rkey }, { offset: 2, length: 8000 });
      return region.buffer;
    }, remote);
    const expected = Buffer.alloc(8192, 0xbb).fill(0xaa, 100, 5100);
    expect(await b.run(({ kept }) => kept.region.buffer)).toEqual(expected);
    expect(local).toEqual(Buffer.concat([Buffer.alloc(2), expected.subarray(0, 8000)], 8192));
    await closeBoth();
  });

  test("a READ into a region leaves its own key unable to write", async () => {
    await connectBoth();
    const remote = await offer({ remoteRead: true });
    const source = await a.run(({ kept }) => {
      kept.region = kept.connection.register(64, { remoteRead: true });
      kept.region.buffer.fill(0xbb);
      return { address: kept.region.address, rkey: kept.region.rkey };
    });
    const countRegions = async () => (await b.resources()).filter((line) => line.includes(" mrn ")).length;
    const before = await countRegions();
    await b.run(async ({ kept: { connection, region } }, source) => {
      await connection.read(region, source, { length: 64 });
      await connection.read(region, source, { length: 64 });
    }, source);
    // Only iWARP needs a second key, with remote write, for the answer.
    expect(await countRegions()).toBe(before + (provider === "siw" ? 1 : 0));
    await a.run(async ({ kept: { connection, region }, failure }, remote) => {
      region.buffer.fill(0xaa);
      await failure(connection.write(region, remote));
      await connection.closed;
    }, remote);
    const theirs = await b.run(({ kept }) => kept.connection.closed.then(() => kept.region.buffer));
    expect(theirs).toEqual(Buffer.alloc(8192, 0xbb));
  });

  const open = { remoteRead: true, remoteWrite: true };
  const trespasses = [
    { what: "past the end of the region", access: open, shift: 8192n - 63n },
    { what: "before the region", access: open, shift: -1n },
    { what: "after deregistration", access: open, shift: 0n, deregister: true },
    { what: "without permission", access: {}, shift: 0n },
  ];
  for (const operation of ["read", "write"]) {
    test.each(trespasses)(`a ${operation} $what fails and touches no memory`, async (trespass) => {
      await connectBoth();
      const { address, rkey } = await offer(trespass.access);
      if (trespass.deregister) await b.run(({ kept }) => kept.region.deregister());
      const seen = await a.run(
        async ({ kept, failure }, operation, remote) => {
          const region = kept.connection.register(64);
          region.buffer.fill(0xaa);
          const error = await failure(kept.connection[operation](region, remote));
          await kept.connection.closed;
          const next = await failure(kept.connection.send("more"));
          return { error: error?.code, next: next?.code, buffer: region.buffer };
        },
        operation,
        { address: address + trespass.shift, rkey },
      );
      // iWARP has no acknowledgements: a WRITE is done once it has left, and a refusal is a hang-up.
      const iwarp = provider === "siw";
      expect(seen.next).toBe(iwarp ? "ECLOSED" : "EREMOTEACCESS");
      if (!iwarp || operation === "read") expect(seen.error).toBe(seen.next);
      expect(seen.buffer).toEqual(Buffer.alloc(64, 0xaa));
      const theirs = await b.run(({ kept }) => kept.connection.closed.then(() => kept.region.buffer));
      expect(theirs).toEqual(Buffer.alloc(8192, 0xbb));
    });
  }

  test("local memory that is out of range or deregistered is refused, and the connection lives", async () => {
    await connectBoth();
    const codes = await a.run(
      async ({ kept: { connection }, failure }, remote) => {
        const [region, gone] = [connection.register(64), connection.register(64)];
        gone.deregister();
        const errors = [
          await failure(connection.read(region, remote, { offset: 1, length: 64 })),
          await failure(connection.write(gone, remote)),
          await failure(connection.read(region, remote)),
        ];
        return errors.map((error) => error?.code);
      },
      await offer(open),
    );
    expect(codes).toEqual(["EINVAL", "EINVAL", undefined]);
    await closeBoth();
  });

  test("stock rdma_client talks to a listener", async () => {
    const port = await b.run(({ rdma, kept, listen, once }, host) => {
      kept.server = rdma.createListener();
      kept.heard = once(kept.server, "request").then(async ([request]) => {
        const connection = await request.accept();
        const message = await connection.receive();
        await connection.send(Buffer.alloc(16));
        await connection.closed;
        return message.length;
      });
      return listen(kept.server, host);
    }, host);
    expect(await a.guest.run(`rdma_client -s ${host} -p ${port}`)).toContain("rdma_client: end 0");
    expect(await b.run(({ kept }) => kept.heard)).toBe(16);
    await stopServer(b);
  });

  test("a connection talks to stock rdma_server", async () => {
    const { port } = b.guest;
    const server = await b.guest.spawn(`rdma_server -s ${host} -p ${port}`);
    await b.guest.run(`until rdma resource show cm_id | grep -q 'LISTEN.*:${port} '; do sleep 0.1; done`);
    const length = await a.run(
      async ({ rdma }, options) => {
        const connection = await rdma.openConnection(options);
        await connection.send(Buffer.alloc(16));
        const answer = await connection.receive();
        await connection.close();
        return answer.length;
      },
      { host, port },
    );
    expect(length).toBe(16);
    expect((await server.finished()).stdout).toContain("rdma_server: end 0");
  });
}
