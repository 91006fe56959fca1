import { z } from "zod";
import { limits } from "../../limits.js";
import {
  absentNodeSchema,
  clusterCounterSchema,
  clusterPortSchema,
  driftSchema,
  pathSchema,
  sweepReportSchema,
} from "../model/fabric.js";

// The methods that look at the RDMA ports of the whole cluster.

const nodes = z
  .array(z.string().max(255))
  .min(1)
  .max(limits.fabricNodes)
  .optional()
  .describe("The default is every node that this one knows of.");
const answered = z.array(z.string()).describe("The nodes that answered.");
const absent = z.array(absentNodeSchema).describe("The nodes that did not.");

export const fabricMethods = {
  "fabric.ports": {
    does: "Asks nodes for their RDMA ports, and compares each port with those in the same position on similar nodes. If you name one node, it is compared with its neighbours by name.",
    params: z.strictObject({ nodes }),
    result: z.object({
      nodes: answered,
      absent,
      ports: z.array(clusterPortSchema),
      drifts: z.array(driftSchema),
    }),
  },
  "fabric.counters": {
    does: "Asks nodes for their trouble counters that are above zero, and returns the fastest-rising first. The rates cover the time since a node was last asked, or one second if that was over a minute ago.",
    params: z.strictObject({ nodes }),
    result: z.object({
      nodes: answered,
      absent,
      counters: z.array(clusterCounterSchema),
      more: z.boolean().describe("Whether the list was cut at the limit `fabricCounters`."),
    }),
  },
  "fabric.sweep": {
    does: "Starts a sweep, which `fabric.result` then follows. Unless `local` is set, only an administrator may call it, and the sweep stops if the connection ends.",
    params: z.strictObject({
      nodes,
      local: z
        .boolean()
        .optional()
        .describe("Tests only paths from this node. It takes none of the other options but `nodes`."),
      tos: z.int().min(0).max(255).optional().describe("The default is the daemon's own."),
      bandwidth: z.boolean().optional(),
      timeoutMs: z.int().min(1).max(limits.sweepMs).optional().describe("The default is five minutes."),
    }),
    result: z.object({
      repeated: z
        .boolean()
        .describe("Whether the rate limit applied, so that the result is that of the last local sweep."),
    }),
  },
  "fabric.result": {
    does: "Waits a moment for this connection's sweep to end. It returns the progress, or else the report and a page of the paths, worst first.",
    params: z.strictObject({
      skip: z.int().nonnegative().optional().describe("Leaves out this many paths at the start."),
    }),
    result: z.object({
      tested: z.int(),
      planned: z.int().describe("This changes when a fault needs more paths, or makes some pointless."),
      report: sweepReportSchema.nullable().describe("Null while the sweep runs."),
      paths: z.array(pathSchema),
      more: z.boolean(),
    }),
  },
  "fabric.stop": {
    does: "Stops this connection's sweep after its present round, so that `fabric.result` reports what it has found. A local sweep runs on, because others may share it.",
    params: z.strictObject({}),
    result: z.object({}),
  },
} as const;
