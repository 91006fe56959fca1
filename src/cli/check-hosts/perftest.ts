// Runs perftest's counterparts of the two measurements in speed.ts.
import { type ChildProcess, spawn } from "node:child_process";
import { endOf, keepTail } from "./child.js";
import { sizeBytes } from "./speed.js";
import type { Params, Serving } from "./tasks.js";

type Measure = keyof typeof sizeBytes;

/** With -R they connect through rdma_cm, as on iWARP they must. With -e they sleep between events, as Node does. */
export const perftestCommands: Record<Measure, [string, ...string[]]> = {
  latency: ["ib_send_lat", "-R", "-e", "-s", `${sizeBytes.latency}`],
  bandwidth: ["ib_send_bw", "-R", "-s", `${sizeBytes.bandwidth}`],
};

let server: { child: ChildProcess; ended: Promise<string> } | undefined;

function start(program: string, args: string[]) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  return { child, output: keepTail(child.stdout, child.stderr), ended: endOf(child) };
}

function startMeasurement(
  { measure, count, port, device, devicePort }: Params<"perftestServe">,
  host?: string,
) {
  const [program, ...fixed] = perftestCommands[measure];
  const args = [
    ...fixed,
    "-F",
    "-n",
    count,
    "-p",
    port,
    "-d",
    device,
    "-i",
    devicePort,
    ...(host ? [host] : []),
  ];
  const { child, output, ended } = start(program, args.map(String));
  const failure = async () => new Error(`${program} ${await ended}.\n${output()}`.trim());
  return { child, output, ended, failure };
}

/** Reads the figure from perftest's table, in microseconds or in bytes a second. */
export function parsePerftest(measure: Measure, output: string): number | null {
  // The fifth column is the typical latency in one table, and millions of messages a second in the other.
  const figure = Number(/^ *\d+\s+\d+\s+[\d.]+\s+[\d.]+\s+([\d.]+)/m.exec(output)?.[1]);
  if (!(figure > 0)) return null;
  return measure === "latency" ? figure : figure * 1e6 * sizeBytes.bandwidth;
}

export async function perftestVersion(): Promise<string | null> {
  const { child, output, ended } = start(perftestCommands.latency[0], ["--version"]);
  await ended;
  return child.pid === undefined ? null : (/Version: *(\S+)/.exec(output())?.[1] ?? "unknown");
}

/** Replaces any earlier server. perftest gives no sign of when it is listening. */
export async function servePerftest(params: Params<"perftestServe">): Promise<Serving> {
  server?.child.kill("SIGKILL");
  await server?.ended;
  const { child, ended, failure } = startMeasurement(params);
  server = { child, ended };
  const done = ended.then(async () => {
    if (child.exitCode !== 0) throw await failure();
  });
  return { done };
}

export async function runPerftest(params: Params<"perftest">): Promise<number | string> {
  const { child, output, ended, failure } = startMeasurement(params, params.host);
  await ended;
  const figure = child.exitCode === 0 ? parsePerftest(params.measure, output()) : null;
  if (figure !== null) return figure;
  const error = await failure();
  if (/REJECTED|rdma_connect|rdma_client function/.test(output())) return error.message;
  throw error;
}
