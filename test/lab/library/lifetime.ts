import { expect, test } from "vitest";
import { labOnly } from "../../support/lab.js";
import { connectError, echo, type Remote, startEcho, stopServer } from "./remote.js";

/** Nothing outlives its use, whichever way it ends. */
export function lifetimeTests(a: Remote, b: Remote, cycles: number) {
  const host = b.guest.address;
  const countFds = () =>
    Promise.all(
      [a, b].map((side) => side.run(({ require }) => require("node:fs").readdirSync("/proc/self/fd").length)),
    );

  test(`${cycles} connect-and-close cycles leave no QP, CQ, MR, PD, CM id or fd`, async () => {
    const warm = await startEcho(b, host);
    await echo(a, { host, port: warm });
    expect(await b.resources()).toContainEqual(expect.stringContaining("LISTEN"));
    await stopServer(b);
    const before = await countFds();
    const port = await startEcho(b, host, { ringSizeBytes: 8192 });
    const echoed = await a.run(
      async ({ rdma, once }, options, cycles) => {
        let [started, echoed] = [0, 0];
        const lane = async () => {
          while (started < cycles) {
            const ending = started++ % 2 ? "end" : "destroy";
            const socket = rdma.connect(options);
            socket.write("x");
            const [data] = await once(socket, "data");
            echoed += data.length;
            await once(socket[ending](), "close");
          }
        };
        await Promise.all([lane(), lane(), lane(), lane()]);
        return echoed;
      },
      { host, port, ringSizeBytes: 8192 },
      cycles,
    );
    expect(echoed).toBe(cycles);
    await stopServer(b);
    expect(await Promise.all([a.resources(), b.resources()])).toEqual([[], []]);
    expect(await countFds()).toEqual(before);
  });

  test("a worker that is terminated with open streams frees them", async () => {
    const port = await startEcho(b, host);
    await a.run(
      async ({ once, require }, options) => {
        const { Worker } = require("node:worker_threads");
        const script = `import(${JSON.stringify(require.resolve("rdma-chat/rdma"))}).then(({ connect }) => {
          const socket = connect(${JSON.stringify(options)});
          socket.once("data", () => require("node:worker_threads").parentPort.postMessage("busy"));
          socket.pipe(socket).write("round and round");
        })`;
        const worker = new Worker(script, { eval: true });
        await once(worker, "message");
        await worker.terminate();
      },
      { host, port },
    );
    await stopServer(b);
    expect(await a.resources()).toEqual([]);
  });

  labOnly("a removed device ends its streams, and works again when it is back", async () => {
    const everywhere = await b.run(({ rdma, kept, listen }) => {
      kept.everywhere = rdma.createServer((socket) => socket.pipe(socket));
      return listen(kept.everywhere);
    });
    const port = await b.run(({ rdma, kept, listen, once, failure }, host) => {
      const server = rdma.createServer((socket) => {
        kept.errors = Promise.all([server, socket].map((emitter) => failure(once(emitter, "close"))));
        socket.write("hello");
      });
      return listen(server, host);
    }, host);
    await a.run(
      async ({ rdma, kept, once, failure }, options) => {
        const socket = rdma.connect(options);
        await once(socket, "data");
        kept.ended = failure(once(socket, "close"));
      },
      { host, port },
    );
    await b.guest.removeDevice();
    expect(await b.run(({ kept }) => kept.errors)).toMatchObject([
      { code: "EDEVICEREMOVED" },
      { code: "EDEVICEREMOVED" },
    ]);
    expect(await a.run(({ kept }) => kept.ended)).toBe(null);
    expect(await connectError(b, { host: a.guest.address, port })).toMatchObject({ code: "ENODEV" });

    // The other process holds nothing but the context that librdmacm keeps.
    await a.guest.removeDevice();
    await Promise.all([a.guest.addDevice(), b.guest.addDevice()]);
    expect(await echo(a, { host, port: everywhere })).toBe("hello");
    await b.run(({ kept, once }) => once(kept.everywhere.close(), "close"));
    expect(await echo(a, { host, port: await startEcho(b, host) })).toBe("hello");
    await stopServer(b);
  });
}
