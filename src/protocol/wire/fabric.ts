import { z } from "zod";
import { limits } from "../../limits.js";
import { portFactsSchema, troubleSchema } from "../model/fabric.js";
import { isNodeName } from "../model/names.js";

// The bodies with which one node asks others about their RDMA ports. docs/protocol.md is the specification.

const id = z.string().max(64);
const nodes = z.array(z.string().refine(isNodeName)).max(limits.fabricNodes);
const text = z.string().max(1024);
const count = z.int().nonnegative();
const perPort = <T extends z.ZodType>(item: T) => z.array(item).max(limits.fabricPorts);

export const fabricBodies = [
  z.object({ t: z.literal("fabric?"), id, nodes: nodes.optional(), request: z.unknown() }),
  z.object({ t: z.literal("fabric"), id, answer: z.unknown().optional(), error: text.optional() }),
  z.object({ t: z.literal("fabric-wait"), id }),
  z.object({ t: z.literal("fabric-old"), id, nodes }),
] as const;

/** One direction of one path: which port of the asked node connects to which listener. */
const probeSchema = z.object({
  device: z.string().max(255),
  port: count,
  host: z.union([z.ipv4(), z.ipv6()]),
  listenPort: z.int().min(1).max(65_535),
  /** If false, it only checks that a small and a large message get through. */
  timed: z.boolean(),
});

export const fabricRequestSchema = z.discriminatedUnion("do", [
  z.object({ do: z.literal("ports") }),
  z.object({ do: z.literal("counters") }),
  z.object({
    do: z.literal("open"),
    sweep: z.string().regex(/^[0-9a-f]{32}$/),
    local: z.boolean(),
    tos: z.int().min(0).max(255).nullable(),
    bandwidth: z.boolean(),
  }),
  z.object({
    do: z.literal("probe"),
    sweep: id,
    probes: perPort(probeSchema),
    timeoutMs: count.min(1).max(10_000),
  }),
  z.object({ do: z.literal("renew"), sweep: id }),
  z.object({ do: z.literal("close"), sweep: id }),
]);

const listeningPortSchema = portFactsSchema.extend({
  listenPort: count.nullable(),
  /** Why the port has an address and no listener. */
  problem: text.nullable(),
});

const timesSchema = z.object({
  result: z.literal("done"),
  /** How many round trips took much longer than the rest, for no reason that either host can see. */
  stalls: count,
  /** The first decile of the small round trips, which a busy host affects least. */
  bestUs: count,
  medianUs: count,
  p99Us: count,
  largeUs: count,
  /** With `bandwidth`, the time to exchange one window of bulk messages. */
  bulkUs: count.nullable(),
  /** How late each side's event loop ran in the median round trip. */
  fromDelayUs: count,
  toDelayUs: count,
});

const probeResultSchema = z.discriminatedUnion("result", [
  timesSchema,
  z.object({ result: z.literal("passed") }),
  /** `untested` means that a host could not run the test, which says nothing about the path. */
  z.object({ result: z.enum(["failed", "mtu", "untested"]), error: text }),
]);

export const fabricAnswerSchemas = {
  ports: z.object({ ports: perPort(portFactsSchema) }),
  counters: z.object({ counters: z.array(troubleSchema).max(64 * limits.fabricPorts) }),
  /** `busyWith` names the node whose sweep is in the way. */
  open: z.object({ ports: perPort(listeningPortSchema), busyWith: text.optional() }),
  /** `frozenMs` is the longest stall of the event loop since the last such answer. */
  probe: z.object({ results: perPort(probeResultSchema), frozenMs: count }),
  renew: z.object({}),
  close: z.object({}),
};

export type FabricRequest = z.infer<typeof fabricRequestSchema>;
export type RequestName = FabricRequest["do"];
export type RequestOf<N extends RequestName> = Extract<FabricRequest, { do: N }>;
export type AnswerOf<N extends RequestName> = z.infer<(typeof fabricAnswerSchemas)[N]>;
export type Probe = z.infer<typeof probeSchema>;
export type ProbeResult = z.infer<typeof probeResultSchema>;
export type ProbeTimes = z.infer<typeof timesSchema>;
export type ListeningPort = z.infer<typeof listeningPortSchema>;

/** The sizes of a probe's messages. A large one takes several packets at every MTU. */
export const probeBytes = { small: 64, large: 8192, bulk: 65_536 };
export const bulkWindow = 4;
