import { z } from "zod";
import { limits } from "../../limits.js";
import type { Entry } from "../model/entry.js";
import { isId } from "../model/ids.js";
import { isNodeName } from "../model/names.js";
import { fabricBodies } from "./fabric.js";
import { sharedStateBodies } from "./shared-state.js";

// The frames that daemons send each other. docs/protocol.md is the specification.
// Unknown fields and frame types are ignored, so a later release may add both.

/** The protocol versions that this release speaks. Two nodes use the highest that they share. */
export const protocolVersions = { oldest: 1, newest: 1 };

const count = z.int().nonnegative();
const node = z.string().refine(isNodeName);
const id = z.string().refine(isId);
const messageId = z.string().max(64);
const path = z
  .array(node)
  .min(1)
  .max(limits.relayHops + 1);
const hostPorts = z
  .array(z.object({ host: z.string().max(255), port: z.int().min(1).max(65_535) }))
  .max(limits.addressesPerNode);
const logInfo = z.object({ id, origin: node, dest: node.nullable(), born: count });

const nodeRecord = z.object({
  node,
  start: id,
  version: count,
  tcp: hostPorts,
  rdma: hostPorts,
  people: z.array(z.string().max(255)).max(limits.peoplePerNode),
  ageMs: count,
  /** How long ago some node last had a link to this one. Release 0.1.0 neither sends nor relays it. */
  unseenMs: count.optional(),
});

/** The bodies that `flood` and `routed` frames carry. A relay also passes on bodies that it does not know. */
export const bodySchema = z.discriminatedUnion("t", [
  z.object({
    t: z.literal("receipt?"),
    message: messageId,
    nodes: z.array(node).max(limits.waitNodes).nullable(),
    file: z.boolean(),
  }),
  z.object({ t: z.literal("receipt"), message: messageId }),
  z.object({ t: z.literal("file?"), message: messageId }),
  z.object({ t: z.literal("file"), message: messageId }),
  z.object({
    t: z.literal("read"),
    message: messageId,
    offset: count,
    length: count.max(limits.fileChunkBytes),
  }),
  z.object({ t: z.literal("chunk"), message: messageId, offset: count }),
  ...sharedStateBodies,
  ...fabricBodies,
]);

export const frameSchemas = {
  hello: z.object({
    oldest: count,
    newest: count,
    node,
    start: id,
    release: z.string().max(64),
    serial: count,
    time: count,
    rdma: hostPorts,
    /** Whether the sender can read `packed` frames. */
    unpacks: z.boolean().optional(),
  }),
  bye: z.object({ reason: z.string().max(1024), quiet: z.boolean().optional() }),
  beat: z.object({ at: z.number(), time: count, echo: z.number().nullable(), rttUs: count.nullable() }),
  notice: z.object({ text: z.string().max(1024) }),
  ping: z.object({ id: count }),
  pong: z.object({ id: count }),
  heads: z.object({
    logs: z.array(logInfo.extend({ head: count, floor: count })),
    known: z.array(z.tuple([id, count])),
    /** Tells a log's origin that the sender skipped a gap, so its head does not prove that it has the entries up to here. */
    skipped: z.array(z.tuple([id, count])).optional(),
    all: z.boolean(),
  }),
  hurry: z.object({ log: id, seq: count }),
  want: z.object({ token: count, origin: node, dest: node.nullable(), have: z.array(z.tuple([id, count])) }),
  unwant: z.object({ token: count }),
  taken: z.object({ mark: count }),
  gap: z.object({ token: count, log: logInfo, through: count, damaged: z.boolean().optional() }),
  nodes: z.object({ records: z.array(nodeRecord) }),
  flood: z.object({ id: z.string().max(64), path, hops: count.max(limits.relayHops), body: z.unknown() }),
  routed: z.object({ path, body: z.unknown() }),
} as const;

export interface EntriesFrame {
  t: "entries";
  token: number;
  log: string;
  born: number;
  /** The sequence number of the first entry. */
  seq: number;
  /** If this is above 0, the receiver acknowledges the frame by sending it back in a `taken` frame. */
  mark: number;
  entries: readonly Entry[];
}

type Schemas = typeof frameSchemas;
export type Frame =
  EntriesFrame | { [T in keyof Schemas]: { t: T; data?: Buffer } & z.infer<Schemas[T]> }[keyof Schemas];
export type FrameOf<T extends Frame["t"]> = Extract<Frame, { t: T }>;
export type Body = z.infer<typeof bodySchema>;
export type BodyOf<T extends Body["t"]> = Extract<Body, { t: T }>;
export type NodeRecord = z.infer<typeof nodeRecord>;
