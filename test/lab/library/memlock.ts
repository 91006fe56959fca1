import { expect } from "vitest";
import { type Guest, labOnly } from "../../support/lab.js";
import { connectError, Remote, startEcho, stopServer } from "./remote.js";

/** As alice, since root is exempt from the limit. */
const limited = (guest: Guest, kibibytes: number) =>
  new Remote(guest).start(`prlimit --memlock=${kibibytes * 1024} setpriv --reuid alice`);

/** Opens up to `count` streams that each echo, and keeps them open. Stops at the first error. */
const openMany = (remote: Remote, options, count: number) =>
  remote.run(
    async ({ rdma, kept, once, failure }, options, count) => {
      kept.sockets = [];
      const error = await failure(async () => {
        while (kept.sockets.length < count) {
          const socket = rdma.connect(options);
          socket.write("x");
          await once(socket, "data");
          kept.sockets.push(socket);
        }
      });
      return { opened: kept.sockets.length, error };
    },
    options,
    count,
  );

const closeAll = (remote: Remote) =>
  remote.run(({ kept, once }) => Promise.all(kept.sockets.map((socket) => once(socket.end(), "close"))));

export function memlockTests(a: Remote, b: Remote) {
  const host = b.guest.address;

  labOnly("64 streams fit in a memlock limit of 8 MiB", async () => {
    const [client, server] = await Promise.all([limited(a.guest, 8192), limited(b.guest, 8192)]);
    expect(await openMany(client, { host, port: await startEcho(server, host) }, 64)).toEqual({ opened: 64, error: null });
    await closeAll(client);
    await stopServer(server);
    await Promise.all([client.stop(), server.stop()]);
  });

  labOnly("in 64 KiB a few streams work, and then each side says what to raise", async () => {
    const small = await limited(a.guest, 64);
    const { opened, error } = await openMany(small, { host, port: await startEcho(b, host) }, 64);
    expect(opened).toBeGreaterThanOrEqual(2);
    expect(error).toMatchObject({ code: "EMEMLOCK", message: expect.stringMatching(/of 64 KiB.*ulimit -l.*LimitMEMLOCK/) });
    const port = await startEcho(small, a.guest.address);
    expect(await connectError(b, { host: a.guest.address, port })).toMatchObject({
      code: "EREJECTED",
      message: expect.stringContaining("the memlock limit there is too low"),
    });
    await closeAll(small);
    await Promise.all([stopServer(small), stopServer(b)]);
    await small.stop();
  });
}
