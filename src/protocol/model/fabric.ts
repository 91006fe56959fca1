import { z } from "zod";

// What nodes tell each other about their RDMA ports, and what the fabric methods answer with.

const word = z.string().max(255);
const fact = word.nullable();

export const portFactsSchema = z.object({
  device: word,
  port: z.int().nonnegative(),
  state: word.describe(
    "One of `active`, `down`, `init` and `armed`, or `unknown` if the adapter does not say.",
  ),
  physicalState: fact.describe("Such as `Polling` or `Disabled`. It is given only if the port is down."),
  linkLayer: word.describe("`InfiniBand`, `Ethernet` or `other`."),
  model: word.describe("The adapter's board id, or else the closest thing that its driver gives."),
  firmware: fact,
  rate: fact.describe("As the kernel writes it, such as `400 Gb/sec (4X NDR)`."),
  width: fact.describe("The link's lanes, such as `4X`."),
  mtu: z.int().nullable().describe("The MTU of the port's network interface."),
  gids: z.string().max(4096).nullable().describe("What kind of GID each slot of the table holds."),
  pci: fact.describe("The adapter's PCI address."),
  pcieSpeed: fact,
  pcieWidth: fact,
  netdev: fact,
  address: fact.describe("The IP address that a sweep uses."),
  standby: z.boolean().describe("Whether a bond holds the port in reserve."),
});

const portName = { node: z.string(), device: z.string(), port: z.int() };
const rail = z.int().describe("Ports that have the same position on their nodes have the same number.");
const driftValue = z.union([z.string(), z.number()]);

export const clusterPortSchema = z.object({
  node: z.string(),
  ...portFactsSchema.shape,
  rail: rail.nullable().describe(`${rail.description} It is null if that position is unused.`),
});

export const driftSchema = z.object({
  ...portName,
  rail: rail.nullable(),
  field: z
    .string()
    .describe(
      "A field of the port, or `adapter`, whose values are `missing` and `present`. A change of width shows in `rate`.",
    ),
  value: driftValue,
  usual: driftValue,
});

export const absentNodeSchema = z.object({
  node: z.string(),
  status: z.enum(["silent", "old", "error"]).describe("`old` means that it runs release 0.1.0."),
  reason: z.string(),
});

export const troubleSchema = z.object({
  device: word,
  port: z.int().nonnegative(),
  name: word.describe("The name that `counters` uses."),
  value: z.number(),
  perSecond: z.number().nullable().describe("Null if the counter was not there at the reading before."),
});

export const clusterCounterSchema = z.object({
  node: z.string(),
  ...troubleSchema.shape,
  label: z.string(),
  meaning: z.string().describe("What a rise usually means."),
});

export const pathFaultSchema = z.enum(["failed", "mtu", "loss", "slow"]);

export const pathSchema = z.object({
  from: z.string(),
  fromDevice: z.string(),
  fromPort: z.int(),
  to: z.string(),
  toDevice: z.string(),
  toPort: z.int(),
  rail,
  ok: z.boolean().describe("Whether small and large messages got through, in both directions."),
  fault: pathFaultSchema.nullable().describe("A path that is `ok` can still have `loss` or be `slow`."),
  medianUs: z.int().nullable().describe("The round trip of a small message."),
  p99Us: z.int().nullable(),
  largeUs: z.int().nullable().describe("The round trip of a large message."),
  bytesPerSecond: z.int().nullable().describe("With `bandwidth`, the payload that went each way."),
  fromDelayUs: z.int().nullable().describe("How late the event loop of `from` usually ran during the test."),
  toDelayUs: z.int().nullable(),
  error: z.string().nullable(),
});

export const suspectSchema = z.object({
  ...portName,
  rail,
  reason: z.string(),
  certain: z.boolean().describe("False if another suspect explains the same paths just as well."),
});

export const untestedSchema = z.object({ ...portName, reason: z.string() });

export const sweepReportSchema = z.object({
  node: z.string().describe("The node that ran the sweep."),
  time: z.string().describe("When it ended."),
  ending: z.enum(["complete", "stopped", "timeout"]),
  nodes: z.int().describe("How many nodes took part."),
  rails: z.int(),
  rounds: z.int(),
  pairs: z.int().describe("How many pairs of ports there are on those rails."),
  tested: z.int().describe("How many of them were tested over RDMA."),
  failed: z.int().describe("How many paths are not `ok`, including those of ports that are down."),
  sampled: z.boolean().describe("Whether some rail was too large to test every pair."),
  suspects: z.array(suspectSchema),
  untested: z.array(untestedSchema),
  absent: z.array(absentNodeSchema),
  busy: z
    .array(z.string())
    .describe("The nodes that were too busy for their times to say anything about a port."),
});

export type PortFacts = z.infer<typeof portFactsSchema>;
export type ClusterPort = z.infer<typeof clusterPortSchema>;
export type Drift = z.infer<typeof driftSchema>;
export type AbsentNode = z.infer<typeof absentNodeSchema>;
export type Trouble = z.infer<typeof troubleSchema>;
export type ClusterCounter = z.infer<typeof clusterCounterSchema>;
export type PathFault = z.infer<typeof pathFaultSchema>;
export type PathReport = z.infer<typeof pathSchema>;
export type Suspect = z.infer<typeof suspectSchema>;
export type Untested = z.infer<typeof untestedSchema>;
export type SweepReport = z.infer<typeof sweepReportSchema>;
