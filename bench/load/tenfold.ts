// Does each job on a new daemon at one size and at ten times that size, and compares the time and the memory.
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, connect } from "../../src/client/index.js";
import { interleave, type Plan, pluck, scaled } from "../rounds.js";
import { DaemonProcess } from "../setup/daemon-process.js";
import type { Machine } from "../setup/machine.js";
import { residentMiB } from "../setup/resource-usage.js";
import type { Row } from "../table.js";
import { payload } from "../traffic/payload.js";
import { RawConnection, requestLine } from "./raw-connection.js";
import { relayLogs } from "./scripted-peer.js";
import { connectAs, expectCount, inParallel, uidOf } from "./users.js";

interface Trial {
  machine: Machine;
  daemon: DaemonProcess;
  count: number;
  /** The clients of two different users. */
  writer: Client;
  reader: Client;
  /** Times one step of the job. Each step gets a row, so that a slow one cannot hide behind the others. */
  time<T>(step: string, run: () => Promise<T>): Promise<T>;
}

interface Job {
  /** The smaller size, in the full plan. */
  count: number;
  /** The scripted peer has no key. */
  insecure?: true;
  run(trial: Trial): Promise<void>;
}

const target = { atMost: 12 };
const stalledMs = 60_000;
const subscribersPerUser = 400;
const counted = (count: number) => count.toLocaleString("en-US");

const fillRooms = ({ writer, count }: Trial) =>
  inParallel(count, 256, (room) => writer.send(`#room${room}`, payload(room, false)));

/** One call is too short to time well, and the first may have to start a worker. */
async function timeListing({ reader, time }: Trial, unread: number): Promise<void> {
  const list = async () => {
    const { rooms } = await reader.call("rooms", {});
    expectCount(
      "unread messages",
      rooms.reduce((sum, room) => sum + room.unread, 0),
      unread,
    );
  };
  await list();
  await time("list the rooms 10 times", () => inParallel(10, 1, list));
}

async function untilStored(client: Client, count: number): Promise<void> {
  for (let have = 0, movedAt = performance.now(); have < count; ) {
    const now = (await client.call("status", {})).store.messages;
    if (now > have) [have, movedAt] = [now, performance.now()];
    if (performance.now() - movedAt > stalledMs) throw new Error(`Catch-up stopped at ${have} of ${count}.`);
    if (have < count) await sleep(10);
  }
}

async function takeAndServeLogs({ machine, daemon, reader, count, time }: Trial, origins: string[]) {
  const relay = await time("take them from a peer", async () => {
    const socket = await relayLogs(daemon.address, origins);
    await untilStored(reader, count);
    return socket;
  });
  relay.destroy();
  // The new node gets its peer only once it runs, so that the time that a process needs to start is not counted.
  const newcomer = await new DaemonProcess(machine, "tcp", { insecure: true }).start();
  const client = await connect({ socket: newcomer.socket });
  await time("serve them to a new node", async () => {
    newcomer.addPeer(daemon);
    await untilStored(client, count);
  });
  client.close();
  await newcomer.stop();
}

export const jobs = {
  rooms: {
    count: 1000,
    async run(trial) {
      await trial.time("send to each", () => fillRooms(trial));
      await timeListing(trial, trial.count);
    },
  },

  markers: {
    count: 1000,
    async run(trial) {
      const { reader, count, time } = trial;
      await fillRooms(trial);
      const { cursor } = await reader.call("status", {});
      const mark = (room: number) => reader.call("mark", { to: `#room${room}`, read: cursor });
      await time("set each", () => inParallel(count, 256, mark));
      await timeListing(trial, 0);
    },
  },

  logs: {
    count: 2000,
    insecure: true,
    run: (trial) => takeAndServeLogs(trial, Array(trial.count).fill("restarter")),
  },

  names: {
    count: 1600,
    insecure: true,
    run: (trial) =>
      takeAndServeLogs(
        trial,
        Array.from({ length: trial.count }, (_, at) => `job${at}`),
      ),
  },

  files: {
    count: 500,
    async run({ writer, reader, count, time }) {
      const ids: string[] = [];
      const send = async (at: number) => {
        const upload = await writer.upload([Buffer.from(payload(at, false))]);
        ids.push((await writer.send("#files", "", { file: { upload, name: `${at}.log` } })).id);
      };
      await time("send each", () => inParallel(count, 8, send));
      let chunks = 0;
      const download = async (at: number) => {
        for await (const _ of reader.download(ids[at] as string)) chunks++;
      };
      await time("download each", () => inParallel(count, 8, download));
      expectCount("downloaded files", chunks, count);
    },
  },

  subscribers: {
    count: 200,
    async run({ daemon, writer, count, time }) {
      const connections: RawConnection[] = [];
      await time("connect and subscribe", async () => {
        for (let user = 3; connections.length < count; user++) {
          process.seteuid?.(uidOf(user));
          const opened = RawConnection.openMany(
            daemon.socket,
            Math.min(subscribersPerUser, count - connections.length),
          );
          process.seteuid?.(0);
          connections.push(...(await opened));
        }
        await Promise.all(connections.map((connection) => connection.ask(requestLine(1, "subscribe"))));
      });
      await time("deliver 100 messages to each", async () => {
        for (let step = 0; step < 100; step++) {
          await writer.send("#jobs", payload(step, false));
          const served = await Promise.all(connections.map((connection) => connection.read(1)));
          expectCount("subscribers that were served", served.filter(Boolean).length, count);
        }
      });
      for (const connection of connections) connection.close();
    },
  },

  messages: {
    count: 50_000,
    async run({ writer, reader, count, time }) {
      await time("send them, and search for the last", async () => {
        await inParallel(count, 256, (step) => writer.send("#jobs", payload(step, false)));
        const search = payload(count - 1, false).split(" ")[1];
        expectCount("search results", (await reader.call("history", { search })).messages.length, 1);
      });
      await time("read them all", async () => {
        let read = 0;
        for await (const _ of await reader.subscribe({ oldest: true })) if (++read === count) break;
      });
    },
  },
} satisfies Record<string, Job>;

async function measure(machine: Machine, job: Job, count: number) {
  const daemon = (await new DaemonProcess(machine, "tcp", job).start()).openToAllUsers();
  const [writer, reader] = [await connectAs(1, daemon.socket), await connectAs(2, daemon.socket)];
  const idleMiB = residentMiB(daemon.pid, "now");
  const times = new Map<string, number>();
  const time: Trial["time"] = async (step, run) => {
    const began = performance.now();
    return run().finally(() => times.set(step, performance.now() - began));
  };
  await job.run({ machine, daemon, count, writer, reader, time });
  // Against the whole process, any job would look cheap. Less than 1 MiB cannot be told from noise.
  const addedMiB = Math.max(1, residentMiB(daemon.pid, "peak") - idleMiB);
  for (const client of [writer, reader]) client.close();
  await daemon.stop();
  return { times, addedMiB };
}

export async function* tenfoldRows(
  machine: Machine,
  plan: Plan,
  only: readonly string[],
): AsyncIterable<Row> {
  for (const [things, job] of Object.entries(jobs)) {
    if (only.length > 0 && !only.includes(things)) continue;
    const count = scaled(plan, job.count);
    const { few, many } = await interleave(Math.ceil(plan.rounds / 2), {
      few: () => measure(machine, job, count),
      many: () => measure(machine, job, 10 * count),
    });
    const row = (what: string, unit: string, ours: number[], values: number[]): Row => {
      return {
        what: `${counted(10 * count)} ${things}: ${what}`,
        unit,
        ours,
        against: { name: counted(count), values },
        target,
      };
    };
    for (const step of few[0]?.times.keys() ?? []) {
      const timesOf = (runs: typeof few) => runs.map(({ times }) => times.get(step) as number);
      yield row(step, "ms", timesOf(many), timesOf(few));
    }
    yield row("memory added", "MiB", pluck(many, "addedMiB"), pluck(few, "addedMiB"));
  }
}
