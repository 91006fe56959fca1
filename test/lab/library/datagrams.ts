import { expect, test } from "vitest";
import type { Remote } from "./remote.js";

const group = "239.255.74.99";

/** What RoCE and InfiniBand have and iWARP lacks. */
export function datagramTests(a: Remote, b: Remote) {
  const both = (action, ...values) => Promise.all([a, b].map((side) => side.run(action, ...values)));

  test("queue pairs connected by hand carry SEND and WRITE", async () => {
    const [first, second] = await both(({ rdma, kept }) => {
      kept.pair = rdma.createQueuePair();
      kept.region = kept.pair.register(3000, { remoteWrite: true });
      return { ...kept.pair.local, address: kept.region.address, rkey: kept.region.rkey };
    });
    await b.run(({ kept }, remote) => kept.pair.connect(remote, { mtu: 1024 }), first);
    await a.run(async ({ kept: { pair, region } }, remote) => {
      region.buffer.fill("w");
      const early = [pair.write(region, remote), pair.send("written")];
      pair.connect(remote, { mtu: 1024 });
      await Promise.all(early);
    }, second);
    const seen = await b.run(async ({ kept }) => [await kept.pair.receive(), kept.region.buffer].map(String));
    expect(seen).toEqual(["written", "w".repeat(3000)]);
    await both(({ kept }) => kept.pair.close());
  });

  test("a datagram can be answered at the address that it came from", async () => {
    const [, to] = await both(({ rdma, kept }) => {
      kept.pair = rdma.createDatagramQueuePair();
      return kept.pair.local;
    });
    const answering = b.run(async ({ kept }) => {
      const { data, from } = await kept.pair.receive();
      await kept.pair.send(`${data.length} bytes`, from);
    });
    const seen = await a.run(async ({ kept: { pair }, failure }, to) => {
      const tooLarge = await failure(pair.send(Buffer.alloc(pair.maxMessageBytes + 1), to));
      await pair.send(Buffer.alloc(pair.maxMessageBytes), to);
      const { data, from } = await pair.receive();
      return { text: String(data), from, limit: pair.maxMessageBytes, code: tooLarge.code };
    }, to);
    await answering;
    expect(seen).toMatchObject({ text: `${seen.limit} bytes`, from: to, code: "EMSGSIZE" });
    await both(({ kept }) => kept.pair.close());
  });

  test("members of a multicast group hear each other", async () => {
    for (const side of [a, b]) {
      await side.run(
        async ({ rdma, kept }, options) => {
          kept.member = await rdma.joinMulticast(options);
        },
        { group, localAddress: side.guest.address },
      );
    }
    const exchange = async ({ kept }, name) => {
      await kept.member.send(name);
      for await (const { data } of kept.member) if (String(data) !== name) return String(data);
    };
    expect(await Promise.all([a.run(exchange, "a"), b.run(exchange, "b")])).toEqual(["b", "a"]);
    await both(({ kept }) => kept.member.close());
  });
}

export function iwarpTests(a: Remote) {
  test("what iWARP lacks is refused by name", async () => {
    const errors = await a.run(
      ({ rdma, failure }, options) =>
        Promise.all(
          [rdma.createQueuePair, rdma.createDatagramQueuePair, rdma.joinMulticast(options)].map(failure),
        ),
      { group, localAddress: a.guest.address },
    );
    expect(errors).toMatchObject(
      Array(3).fill({ code: "ENOTSUP", message: expect.stringContaining("iWARP") }),
    );
  });
}
