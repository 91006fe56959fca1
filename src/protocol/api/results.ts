import { z } from "zod";

// The records that API methods answer with. zod is slow to load, so where start-up time matters, import only the types.

export const transportSchema = z.enum(["rdma", "tcp"]);
const isoTime = z.string();

export const peerSchema = z.object({
  node: z.string().nullable().describe("Null until it has answered."),
  state: z.enum(["up", "connecting", "down"]),
  transport: transportSchema.nullable(),
  address: z.string().nullable(),
  device: z.string().nullable().describe("The local RDMA device of the link."),
  rttUs: z.int().nullable(),
  queued: z.int().describe("Messages from this node that the peer is not known to have on disk."),
  error: z.string().nullable().describe("Why it is down, or not on RDMA."),
  warning: z.string().nullable().describe("Trouble that leaves the link up, such as a wrong clock."),
  clockSkewMs: z.int().nullable().describe("How far the peer's clock is ahead of this node's."),
  sentBytes: z.int().describe("Over the present link."),
  receivedBytes: z.int().describe("Over the present link."),
  since: isoTime.nullable().describe("When the present link came up."),
  version: z.string().nullable().describe("The peer's release."),
});

export const conversationSchema = z.object({
  name: z.string().describe("The target to send to."),
  kind: z.enum(["room", "person", "node", "user"]),
  messages: z.int(),
  unread: z.int().describe("Others' messages that arrived after the read marker."),
  mentions: z.int().describe("Of the unread: those that name the user. In a direct conversation, all."),
  lastTime: isoTime.nullable(),
  read: z.string().nullable().describe("The read marker, a cursor."),
  joined: z.boolean().describe("Until set: true for #general and direct conversations."),
  muted: z.boolean(),
});

export const personSchema = z.object({ user: z.string(), node: z.string() });

export const statusSchema = z.object({
  node: z.string(),
  user: z.string().describe("The caller, as the daemon sees them."),
  version: z.string(),
  pid: z.int(),
  startedAt: isoTime,
  transport: z.enum(["auto", "rdma", "tcp"]).describe("The setting. Each peer says what its link uses."),
  security: z.enum(["key", "insecure", "local"]),
  rdma: z.object({ available: z.boolean(), error: z.string().nullable() }),
  listening: z.array(z.object({ transport: transportSchema, address: z.string() })),
  peers: z.object({ up: z.int(), total: z.int() }),
  clients: z.int(),
  store: z.object({
    messages: z.int().describe("Those that the caller may read."),
    bytes: z.int().describe("What counts against retain-size."),
    fileBytes: z.int(),
    unindexed: z.int().describe("Entries that the next search will index first."),
    error: z.string().nullable().describe("Why the last write failed, until one works."),
  }),
  gaps: z
    .array(z.object({ node: z.string(), missed: z.int(), time: isoTime }))
    .describe("Messages that every linked peer had pruned before this node could get them, by origin."),
  warnings: z.array(z.string()),
  cursor: z.string().describe("The newest position."),
});

export const portCountersSchema = z.object({
  device: z.string(),
  port: z.int(),
  netdev: z.string().nullable().describe("The port's network interface."),
  state: z.string().describe("active, down, init or armed."),
  counters: z.array(
    z.object({
      name: z.string().describe("Stable, such as sentPackets or retransmits."),
      label: z.string().describe("For people."),
      unit: z.enum(["bytes", "packets", "events"]),
      trouble: z.boolean().describe("A rise is a sign of loss or congestion."),
      value: z
        .number()
        .nullable()
        .describe("Null where the adapter has none. It falls on a wrap or a reset."),
    }),
  ),
});

export type PortCounters = z.infer<typeof portCountersSchema>;
export type Transport = z.infer<typeof transportSchema>;
export type Peer = z.infer<typeof peerSchema>;
export type Conversation = z.infer<typeof conversationSchema>;
export type Person = z.infer<typeof personSchema>;
export type Status = z.infer<typeof statusSchema>;
