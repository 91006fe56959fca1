import { expect } from "vitest";
import { labOnly } from "../../support/lab.js";
import { connectError, type Remote, startEcho, stopServer } from "./remote.js";

async function limit({ guest, process }: Remote, kibibytes: number) {
  const command = `setpriv --reuid alice --regid alice --clear-groups prlimit --pid ${process.pid}`;
  guest.undoLater(`${command} --memlock=unlimited:`);
  await guest.run(`${command} --memlock=${kibibytes * 1024}:`);
}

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
    await Promise.all([limit(a, 8192), limit(b, 8192)]);
    expect(await openMany(a, { host, port: await startEcho(b, host) }, 64)).toEqual({
      opened: 64,
      error: null,
    });
    await closeAll(a);
    await stopServer(b);
  });

  labOnly("in 64 KiB a few streams work, and then each side says what to raise", async () => {
    await limit(a, 64);
    const { opened, error } = await openMany(a, { host, port: await startEcho(b, host) }, 64);
    expect(opened).toBeGreaterThanOrEqual(2);
    expect(error).toMatchObject({
      code: "EMEMLOCK",
      message: expect.stringMatching(/of 64 KiB.*ulimit -l.*LimitMEMLOCK/),
    });
    const port = await startEcho(a, a.guest.address);
    expect(await connectError(b, { host: a.guest.address, port })).toMatchObject({
      code: "EREJECTED",
      message: expect.stringContaining("the memlock limit there is too low"),
    });
    await closeAll(a);
    await Promise.all([stopServer(a), stopServer(b)]);
  });
}
