// What `check-hosts` asks of each host. Requests and answers are lines of JSON on the stdin and stdout of its agent.
import { z } from "zod";

const nothing = z.object({});
const limited = z.object({ timeoutMs: z.number() });
/** One end of a path: this host's RDMA address, and the other host's address and port. */
const dial = limited.extend({ localAddress: z.string(), host: z.string(), port: z.int() });
const sample = z.object({ id: z.string(), textHash: z.string(), fileHash: z.string() });
const perftest = z.object({
  measure: z.enum(["latency", "bandwidth"]),
  count: z.int(),
  port: z.int(),
  device: z.string(),
  devicePort: z.int(),
});

/** The part of one of `doctor`'s findings that the report shows. */
const finding = z.object({
  check: z.string(),
  status: z.string(),
  text: z.string(),
  remedy: z.string().nullable(),
  port: z
    .object({
      device: z.string(),
      kind: z.string(),
      state: z.string(),
      rate: z.string().nullable(),
      mtu: z.number().nullable(),
      interfaces: z.array(
        z.object({ name: z.string(), mtu: z.number().nullable(), addresses: z.array(z.string()) }),
      ),
      gids: z.array(z.object({ index: z.number(), gid: z.string(), type: z.string().nullable() })),
    })
    .optional(),
});

const task = <P extends z.ZodType, R extends z.ZodType>(params: P, result: R) => ({ params, result });

export const tasks = {
  /** The agent answers this one itself, so it works even if the adapter hangs. */
  hello: task(limited, z.object({ version: z.string(), facts: z.array(z.string()) })),
  /** Has the agent kill its worker, and all that the worker started. */
  reset: task(nothing, z.null()),
  adapters: task(nothing, z.array(z.string())),
  /** `doctor`'s checks that send nothing. They give the addresses, even if a later check hangs. */
  doctor: task(limited, z.array(finding)),
  /** The rest of `doctor`'s checks, in which each port connects to itself. */
  selfChecks: task(nothing, z.array(finding)),
  route: task(dial.omit({ port: true }), z.object({ device: z.string(), devicePort: z.int() })),
  freePort: task(z.object({ address: z.string() }), z.int()),
  /** Answers once a server for one client is listening. */
  serve: task(
    limited.extend({
      service: z.enum(["connect", "messages", "rping", "latency", "bandwidth"]),
      localAddress: z.string(),
      port: z.int(),
    }),
    z.null(),
  ),
  /** Answers once that server, or perftest's, has finished. */
  served: task(nothing, z.null()),
  connect: task(dial, z.array(finding)),
  messages: task(dial, z.object({ count: z.int(), largestBytes: z.int() })),
  rping: task(dial, z.object({ exchanges: z.int(), sizeBytes: z.int() })),
  /** Half a round trip, in microseconds. */
  latency: task(dial, z.number()),
  /** In bytes a second. */
  bandwidth: task(dial, z.number()),
  /** Null if perftest is not installed. */
  perftestVersion: task(nothing, z.string().nullable()),
  perftestServe: task(perftest, z.null()),
  /** In the unit of `latency` or `bandwidth`, or its output if it could not connect. */
  perftest: task(perftest.extend({ host: z.string() }), z.number().or(z.string())),
  /** The reason why the adapter cannot do discovery, or null if it can. */
  multicastObstacle: task(limited.extend({ localAddress: z.string() }), z.string().nullable()),
  startDaemon: task(z.object({ key: z.string(), flags: z.array(z.string()) }), z.null()),
  link: task(nothing, z.object({ transport: z.string().nullable(), problems: z.array(z.string()) })),
  sendSample: task(limited, sample),
  checkSample: task(sample, z.object({ textBytes: z.int(), fileBytes: z.int() })),
  stopDaemon: task(nothing, z.null()),
};

export type TaskName = keyof typeof tasks;
export type Params<T extends TaskName> = z.infer<(typeof tasks)[T]["params"]>;
export type Result<T extends TaskName> = z.infer<(typeof tasks)[T]["result"]>;
export type Dial = z.infer<typeof dial>;
export type Finding = z.infer<typeof finding>;

/** A server that is listening. `done` settles when it has served its one client. */
export interface Serving {
  done: Promise<unknown>;
}

export const requestSchema = z.object({
  id: z.int(),
  task: z.enum(Object.keys(tasks) as TaskName[]),
  params: z.unknown(),
});
export const answerSchema = z.object({
  id: z.int(),
  result: z.unknown().optional(),
  error: z.string().optional(),
});
export type Request = z.infer<typeof requestSchema>;
export type Answer = z.infer<typeof answerSchema>;

/** Returns undefined for any other line, such as one that a login script prints. */
export function parseLine<T>(schema: z.ZodType<T>, line: string): T | undefined {
  try {
    return schema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
