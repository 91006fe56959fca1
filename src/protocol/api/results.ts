import { z } from "zod";

// The records that API methods answer with. zod is slow to load, so where start-up time matters, import only the types.

export const transportSchema = z.enum(["rdma", "tcp"]);
const isoTime = z.string();

export const peerSchema = z.object({
  node: z.string().nullable().describe("The peer's name, or null until it has answered."),
  state: z.enum(["up", "connecting", "down"]),
  transport: transportSchema.nullable(),
  address: z.string().nullable(),
  device: z.string().nullable().describe("The local RDMA device that the link uses."),
  rttUs: z.int().nullable(),
  queued: z.int().describe("How many of this node's messages the peer is not known to have on disk."),
  error: z.string().nullable().describe("Why the link is down, or why it does not use RDMA."),
  warning: z
    .string()
    .nullable()
    .describe("A problem that does not bring the link down, such as a wrong clock."),
  clockSkewMs: z.int().nullable().describe("How far the peer's clock is ahead of this node's."),
  sentBytes: z.int().describe("The bytes sent over the current link."),
  receivedBytes: z.int().describe("The bytes received over the current link."),
  since: isoTime.nullable().describe("When the current link came up."),
  version: z.string().nullable().describe("The peer's release."),
});

export const conversationSchema = z.object({
  name: z.string().describe("The target to send to."),
  kind: z.enum(["room", "group", "person", "node", "user"]),
  messages: z.int(),
  unread: z
    .int()
    .describe(
      "How many messages from others you have not read on any node. Those of ignored senders are left out.",
    ),
  mentions: z
    .int()
    .describe(
      "How many of the unread messages name you, have one of your highlight words or answer you. In a direct conversation, they all count.",
    ),
  lastTime: isoTime.nullable(),
  read: z
    .string()
    .nullable()
    .describe("The read marker, which is a cursor of this node. You have read everything up to it."),
  joined: z
    .boolean()
    .describe("Until you set it, this is true only for #general, groups and direct conversations."),
  muted: z.boolean(),
  topic: z.string().nullable().optional().describe("Null if there is none. Release 0.1.0 omits it."),
});

export const personSchema = z.object({ user: z.string(), node: z.string() });

export const statusSchema = z.object({
  node: z.string(),
  user: z.string().describe("Your user name, as the daemon sees it."),
  version: z.string(),
  pid: z.int(),
  startedAt: isoTime,
  transport: z
    .enum(["auto", "rdma", "tcp"])
    .describe("The daemon's setting. Call `peers` to see what each link really uses."),
  security: z.enum(["key", "insecure", "local"]),
  rdma: z.object({ available: z.boolean(), error: z.string().nullable() }),
  listening: z.array(z.object({ transport: transportSchema, address: z.string() })),
  peers: z.object({ up: z.int(), total: z.int() }),
  clients: z.int(),
  store: z.object({
    messages: z.int().describe("How many stored messages you may read."),
    bytes: z.int().describe("The bytes that count against `retain-size`."),
    fileBytes: z.int(),
    unindexed: z
      .int()
      .describe("How many entries the search index lacks. A search scans them, which is slower."),
    error: z.string().nullable().describe("Why the last write failed, or null if it succeeded."),
    damaged: z
      .boolean()
      .optional()
      .describe("Whether part of the store cannot be read. Release 0.1.0 omits it."),
  }),
  sharedState: z
    .object({
      records: z.int().describe("How many records the map holds, including removals and revocations."),
      bytes: z.int().describe("The bytes that count against the limit `sharedBytes`."),
      digest: z.string().describe("Nodes that hold the same records have the same digest."),
      sentBodies: z
        .int()
        .describe("The digests, requests and answers that this node has sent since it started."),
      sentRecords: z.int().describe("The records that this node has sent since it started."),
    })
    .optional()
    .describe(
      "The replicated map that holds tokens, blocks, topics and preferences. Release 0.1.0 omits it.",
    ),
  gaps: z
    .array(z.object({ node: z.string(), missed: z.int(), time: isoTime }))
    .describe(
      "The messages that this node missed because every linked peer had pruned them, or had lost them to damage. `node` is their origin.",
    ),
  warnings: z.array(z.string()),
  cursor: z.string().describe("The newest position in the order of arrival."),
});

export const portCountersSchema = z.object({
  device: z.string(),
  port: z.int(),
  netdev: z.string().nullable().describe("The port's network interface."),
  state: z
    .string()
    .describe("One of `active`, `down`, `init` and `armed`, or `unknown` if the adapter does not say."),
  counters: z.array(
    z.object({
      name: z.string().describe("A name that never changes, such as `sentPackets` or `retransmits`."),
      label: z.string().describe("A name to show to people."),
      unit: z.enum(["bytes", "packets", "events"]),
      trouble: z.boolean().describe("Whether a rise in this counter is a sign of loss or congestion."),
      value: z
        .number()
        .nullable()
        .describe(
          "Null if the adapter does not have this counter, or fails to give it. The value falls if the counter wraps or is reset.",
        ),
    }),
  ),
});

export type PortCounters = z.infer<typeof portCountersSchema>;
export type Transport = z.infer<typeof transportSchema>;
export type Peer = z.infer<typeof peerSchema>;
export type Conversation = z.infer<typeof conversationSchema>;
export type Person = z.infer<typeof personSchema>;
export type Status = z.infer<typeof statusSchema>;
