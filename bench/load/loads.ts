// What the noisy neighbour does. Each load is prepared by another user, and then repeated until the time is up.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Client } from "../../src/client/index.js";
import { limits } from "../../src/limits.js";
import { payload } from "../traffic/payload.js";
import { RawConnection, requestLine } from "./raw-connection.js";
import { expectCount, inParallel } from "./users.js";

interface Setting {
  socket: string;
  /** A client of a third user, who is neither the neighbour nor the one whose sends are timed. */
  other: Client;
  /** Scales a count from the full plan to this run. */
  scale(full: number): number;
}

interface Load {
  what: string;
  /** Returns one pass of the load. A pass throws if the daemon does not do what was asked. */
  prepare(setting: Setting): Promise<() => Promise<unknown>>;
}

const largeText = (number: number) => `${number} `.padEnd(limits.textBytes, "the loss went down ");
const chatBin = fileURLToPath(new URL("../../../bin/rdma-chat.js", import.meta.url));

async function askAll(connections: RawConnection[], requests: string, answers: number): Promise<void> {
  const bytes = Buffer.from(requests);
  await Promise.all(connections.map((connection) => connection.ask(bytes, answers)));
  expectCount("connections with errors", connections.filter(({ errors }) => errors > 0).length, 0);
}

export const loads = {
  rooms: {
    what: "`rooms` on 10,000 unread rooms",
    async prepare({ socket, other, scale }) {
      await inParallel(scale(10_000), 256, (room) => other.send(`#room${room}`, payload(room, false)));
      const connections = await RawConnection.openMany(socket, 1);
      return () => askAll(connections, requestLine(1, "rooms"), 1);
    },
  },

  sends: {
    what: "500 connections pipeline 600 sends each",
    async prepare({ socket, scale }) {
      const connections = await RawConnection.openMany(socket, scale(500));
      const send = (_: unknown, id: number) =>
        requestLine(id, "send", { to: "#noise", text: payload(id, false) });
      return () => askAll(connections, Array.from({ length: 600 }, send).join(""), 600);
    },
  },

  batches: {
    what: "50 connections pipeline 10 sends of 1,000 texts each",
    async prepare({ socket, scale }) {
      const connections = await RawConnection.openMany(socket, scale(50));
      const [text, ...more] = Array.from({ length: limits.textsPerSend }, (_, at) => `${at}`);
      const send = (_: unknown, id: number) => requestLine(id, "send", { to: "#noise", text, more });
      return () => askAll(connections, Array.from({ length: 10 }, send).join(""), 10);
    },
  },

  notifications: {
    what: "20 connections ask for 1 MiB 600 times with no id",
    async prepare({ socket, other, scale }) {
      const { id } = await other.send("#noise", largeText(0));
      const connections = await RawConnection.openMany(socket, 20);
      const requests = requestLine(undefined, "message", { id }).repeat(scale(600));
      return () => askAll(connections, requests + requestLine(1, "nodes"), 1);
    },
  },

  values: {
    what: "five 8 MB requests of `[{},{},…]`",
    async prepare({ socket }) {
      const connections = await RawConnection.openMany(socket, 5);
      const line = Buffer.from(requestLine(1, "send", { to: Array(2_666_000).fill({}) }));
      return async () => {
        await Promise.all(connections.map((connection) => connection.ask(line)));
        expectCount("refusals", connections.filter(({ errors }) => errors > 0).length, 5);
      };
    },
  },

  subscribers: {
    what: "200 subscribers are sent 1 MiB",
    async prepare({ socket, other, scale }) {
      const connections = await RawConnection.openMany(socket, scale(200));
      await askAll(connections, requestLine(1, "subscribe", { to: "#noise" }), 1);
      let sent = 0;
      return async () => {
        await other.send("#noise", largeText(++sent));
        const served = await Promise.all(connections.map((connection) => connection.read(1)));
        expectCount("disconnected readers", served.filter((each) => !each).length, 0);
      };
    },
  },

  match: {
    what: "`tail --match` with a pattern that backtracks",
    async prepare({ socket, other }) {
      await other.send("#noise", `${"a".repeat(40)}!`);
      const args = ["tail", "#noise", "--all", "-i", "--match", "^(\\w+\\s?)+$", "--timeout", "1s"];
      const env = { RDMA_CHAT_SOCKET: socket };
      return async () => {
        const tail = spawn(process.execPath, [chatBin, ...args], {
          env,
          timeout: 10_000,
          killSignal: "SIGKILL",
        });
        const [status] = await once(tail, "exit");
        if (status !== 4)
          throw new Error(`\`tail --timeout 1s\` ${status === null ? "hung" : `exited ${status}`}.`);
      };
    },
  },

  replay: {
    what: "200 subscribers replay 10,000 messages",
    async prepare({ socket, other, scale }) {
      const count = scale(10_000);
      await inParallel(count, 256, (step) => other.send("#noise", payload(step, false)));
      return async () => {
        const connections = await RawConnection.openMany(socket, scale(200));
        await askAll(connections, requestLine(1, "subscribe", { to: "#noise", oldest: true }), 1 + count);
        for (const connection of connections) connection.close();
      };
    },
  },

  reconnects: {
    what: "100 clients connect, subscribe and close in a loop",
    async prepare({ socket }) {
      return () =>
        inParallel(1000, 100, async () => {
          const connection = await RawConnection.open(socket);
          await askAll([connection], requestLine(1, "subscribe"), 1);
          connection.close();
        });
    },
  },
} satisfies Record<string, Load>;

export type LoadName = keyof typeof loads;
