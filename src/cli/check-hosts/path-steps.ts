// The steps that use the library between the two hosts.
import { isIPv6 } from "node:net";
import { messageOf } from "../../errors.js";
import { formatBytes } from "../../text/units.js";
import { sleep } from "../shared/timeouts.js";
import { recordFindings } from "./findings.js";
import type { Host } from "./host.js";
import { perftestCommands } from "./perftest.js";
import { sizeBytes } from "./speed.js";
import { allOf, Skip, type Step } from "./step.js";
import type { Dial, Params } from "./tasks.js";

/** A host, and the address that it uses for RDMA. */
export interface End {
  host: Host;
  address: string;
}
export type Path = [End, End];
export type Speed = Record<Params<"perftest">["measure"], number>;

/** How long a failed client's server gets to give its side of the story. */
const serverErrorWaitMs = 1000;
/** The pause between the start of perftest's server and its client, for each try. */
const perftestPausesMs = [300, 600, 1200, 2400, 4800];

const bothWays = ([a, b]: Path): Path[] => [
  [a, b],
  [b, a],
];

/** Runs a client against the server that was last started. If the client fails, the server often knows why. */
function withServer<T>(step: Step, server: Host, client: Promise<T>): Promise<T> {
  return client.catch(async (error) => {
    const served = step.call(server, "served", {}).then(() => "", messageOf);
    const serverError = await Promise.race([served, sleep(serverErrorWaitMs)]);
    throw new Error(`${messageOf(error)}\n${serverError ?? ""}`.trim());
  });
}

async function exchange<T>(
  step: Step,
  [client, server]: Path,
  service: Params<"serve">["service"],
  run: (dial: Dial) => Promise<T>,
): Promise<T> {
  const { timeoutMs } = step;
  const port = await step.call(server.host, "freePort", { address: server.address });
  await step.call(server.host, "serve", { service, localAddress: server.address, port, timeoutMs });
  const dial = { localAddress: client.address, host: server.address, port, timeoutMs };
  const result = await withServer(step, server.host, run(dial));
  await step.call(server.host, "served", {});
  return result;
}

export async function connectStep(step: Step, path: Path): Promise<string> {
  for (const way of bothWays(path)) {
    const [{ host }] = way;
    await exchange(step, way, "connect", async (dial) =>
      recordFindings(step, host.name, await step.call(host, "connect", dial)),
    );
  }
  return `${path[0].address} and ${path[1].address} each connected to the other.`;
}

export async function messagesStep(step: Step, path: Path): Promise<string> {
  const { count, largestBytes } = await exchange(step, path, "messages", (dial) =>
    step.call(path[0].host, "messages", dial),
  );
  return `SENDs of ${count} sizes, from 1 B to ${formatBytes(largestBytes)}, went there and back unchanged.`;
}

export async function readWriteStep(step: Step, path: Path): Promise<string> {
  for (const way of bothWays(path)) {
    const [client, server] = way;
    const { exchanges, sizeBytes: bytes } = await exchange(step, way, "rping", (dial) =>
      step.call(client.host, "rping", dial),
    );
    step.details.push(`${server.host.name}: ${exchanges} READs and ${exchanges} WRITEs of ${bytes} bytes`);
  }
  return "Each host READ the other's memory and wrote it back unchanged.";
}

const formatUs = (us: number) => `${Number(us.toPrecision(3))} µs`;
const formatRate = (bytesPerSecond: number) => `${Number((bytesPerSecond / 1e6).toPrecision(3))} MB/s`;

export function describeSpeed({ latency, bandwidth }: Speed): string {
  return `Half a round trip takes ${formatUs(latency)}, and one stream carries ${formatRate(bandwidth)}.`;
}

export async function measureSpeed(step: Step, path: Path): Promise<Speed> {
  const measure = (what: keyof Speed) =>
    exchange(step, path, what, (dial) => step.call(path[0].host, what, dial));
  return { latency: await measure("latency"), bandwidth: await measure("bandwidth") };
}

async function measurePerftest(step: Step, path: Path, measure: keyof Speed, count: number): Promise<number> {
  const [client, server] = path;
  const route = ([from, to]: Path) =>
    step.call(from.host, "route", {
      localAddress: from.address,
      host: to.address,
      timeoutMs: step.timeoutMs,
    });
  const [clientPort, serverPort] = await Promise.all([route(path), route([server, client])]);
  let refusal = "";
  // With -R perftest connects twice, and each time its client can come before its server is listening.
  for (const pauseMs of perftestPausesMs) {
    const run = {
      measure,
      count,
      port: await step.call(server.host, "freePort", { address: server.address }),
    };
    await step.call(server.host, "perftestServe", { ...run, ...serverPort });
    await sleep(pauseMs);
    const measuring = step.call(client.host, "perftest", { ...run, ...clientPort, host: server.address });
    const figure = await withServer(step, server.host, measuring);
    if (typeof figure === "number") return figure;
    refusal = `${client.host.name}: ${figure}`;
  }
  return withServer(step, server.host, Promise.reject(new Error(refusal)));
}

/** `ours` is missing if rdma-chat's own measurement failed. */
export async function perftestStep(step: Step, path: Path, ours: Speed | undefined): Promise<string> {
  if (isIPv6(path[0].address)) throw new Skip("perftest is run only between IPv4 addresses.");
  const versions = await allOf(path.map(({ host }) => step.call(host, "perftestVersion", {})));
  const lacking = path.filter((_, index) => versions[index] === null).map(({ host }) => host.name);
  if (lacking.length > 0) throw new Skip(`perftest is not installed on ${lacking.join(" or ")}.`);
  step.details.push(...path.map(({ host }, index) => `${host.name}: perftest ${versions[index]}`));
  // At rdma-chat's speed, each run would take about a second.
  const bounded = (count: number) => Math.round(Math.min(Math.max(count, 100), 20_000));
  const counts = ours
    ? { latency: 5e5 / ours.latency, bandwidth: ours.bandwidth / sizeBytes.bandwidth }
    : undefined;
  const theirs = { latency: 0, bandwidth: 0 };
  for (const [measure, format] of [
    ["latency", formatUs],
    ["bandwidth", formatRate],
  ] as const) {
    theirs[measure] = await measurePerftest(step, path, measure, bounded(counts?.[measure] ?? 1000));
    const beside = ours
      ? `, rdma-chat ${format(ours[measure])} (ratio ${(ours[measure] / theirs[measure]).toPrecision(2)})`
      : "";
    step.details.push(`${perftestCommands[measure].join(" ")}: ${format(theirs[measure])}${beside}`);
  }
  return describeSpeed(theirs);
}
