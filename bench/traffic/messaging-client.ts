import { randomUUID } from "node:crypto";
import { type JetStreamManager, jetstream, jetstreamManager, StorageType } from "@nats-io/jetstream";
import { connect as connectNats, type NatsConnection } from "@nats-io/transport-node";
import { type Client, connect as connectChat } from "../../src/client/index.js";
import { UnconfirmedSends } from "../../src/tui/effects/unconfirmed-sends.js";
import { searchAndIndex } from "./indexed.js";

type ChatSend = (to: string, text: string) => Promise<unknown>;

/** The ways in which a program can send through the typed client. */
const chatSends = {
  "rdma-chat": (client) => (to, text) => client.send(to, text),
  // `call` writes one JSON-RPC request for each message, as a simple client in any language would.
  "rdma-chat-rpc": (client) => (to, text) => client.call("send", { to, text }),
  "rdma-chat-once": (client) => (to, text) => client.send(to, text, { once: randomUUID() }),
  "rdma-chat-ui"(client) {
    const sends = new UnconfirmedSends(client);
    return (to, text) => sends.send([to, text], { to, text });
  },
} satisfies Record<string, (client: Client) => ChatSend>;

export type ChatSystem = keyof typeof chatSends;
export type System = ChatSystem | "jetstream" | "jetstream-ids" | "core-nats" | "valkey";

/** A client of one server, whichever the system. */
export interface MessagingClient {
  /** Prepares a channel for this client to send on. Call it before any client calls `listen`. */
  open(channel: string): Promise<void>;
  /** Resolves with the server's acknowledgement, in a system that has one. */
  send(channel: string, text: string): Promise<unknown>;
  /** Calls `onText` for every message that is sent from now on. */
  listen(channel: string, onText: (text: string) => void): Promise<void>;
  /** Resolves once the server has done the work that it put off, which would otherwise slow another side's round. */
  settle?(): Promise<unknown>;
  close(): Promise<void>;
}

async function chatClient(system: ChatSystem, socket: string): Promise<MessagingClient> {
  const client = await connectChat({ socket });
  const send: ChatSend = chatSends[system](client);
  return {
    open: async () => {},
    send: (channel, text) => send(`#${channel}`, text),
    async listen(channel, onText) {
      const subscription = await client.subscribe({ to: `#${channel}` });
      void (async () => {
        for await (const { text } of subscription) onText(text);
      })();
    },
    settle: () => searchAndIndex(client, "absent", 250),
    close: async () => client.close(),
  };
}

function coreClient(connection: NatsConnection): MessagingClient {
  return {
    open: async () => {},
    send: async (channel, text) => connection.publish(channel, text),
    async listen(channel, onText) {
      connection.subscribe(channel, { callback: (_, message) => onText(message.string()) });
      await connection.flush();
      // A flush reaches this server alone, and the other learns of the subscription a moment later.
      await pause();
    },
    close: () => connection.close(),
  };
}

const pause = () => new Promise((resolve) => setTimeout(resolve, 250));

/** A new cluster refuses requests until it has settled, and places leaders at random. */
async function tryUntil(what: string, attempt: () => Promise<boolean>): Promise<void> {
  let cause: unknown;
  for (let tries = 0; tries < 100; tries++) {
    try {
      if (await attempt()) return;
    } catch (error) {
      cause = error;
    }
    await pause();
  }
  throw new Error(`JetStream did not ${what}.`, { cause });
}

async function leaderOf(manager: JetStreamManager, stream: string): Promise<string | undefined> {
  return (await manager.streams.info(stream)).cluster?.leader;
}

/** The client's default of 100 would hold back a stream with 256 in flight. */
const pullWindow = 4096;

/** JetStream used well: each stream is led by its sender's server, and its reader acknowledges nothing. */
async function jetStreamClient(connection: NatsConnection, withIds: boolean): Promise<MessagingClient> {
  const client = jetstream(connection, { timeout: 60_000 });
  const manager = await jetstreamManager(connection, { checkAPI: false });
  return {
    open: (name) =>
      tryUntil("lead the stream from this server", async () => {
        await manager.streams.add({ name, subjects: [name], storage: StorageType.File, num_replicas: 2 });
        const leader = await leaderOf(manager, name);
        if (leader === connection.info?.server_name) return true;
        if (leader) await connection.request(`$JS.API.STREAM.LEADER.STEPDOWN.${name}`);
        return false;
      }),
    send: (channel, text) => client.publish(channel, text, withIds ? { msgID: randomUUID() } : undefined),
    listen: (name, onText) =>
      tryUntil("put the consumer beside the stream's leader", async () => {
        const consumer = await client.consumers.get(name, { deliver_policy: "new" });
        const messages = await consumer.consume({
          max_messages: pullWindow,
          callback: (message) => onText(message.string()),
        });
        const placed = (await consumer.info()).cluster?.leader === (await leaderOf(manager, name));
        if (!placed) {
          await messages.close();
          await consumer.delete();
        }
        return placed;
      }),
    close: () => connection.close(),
  };
}

export async function connectTo(system: System, address: string): Promise<MessagingClient> {
  if (Object.hasOwn(chatSends, system)) return chatClient(system as ChatSystem, address);
  if (system === "valkey") return (await import("./valkey-client.js")).valkeyClient(address);
  const connection = await connectNats({ servers: address, ignoreClusterUpdates: true, noAsyncTraces: true });
  return system === "core-nats"
    ? coreClient(connection)
    : jetStreamClient(connection, system === "jetstream-ids");
}
