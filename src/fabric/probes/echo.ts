// The traffic of a sweep. One side sends messages over a fresh RC connection, and the other sends each one back.
import { bulkWindow, type ProbeResult, probeBytes } from "../../protocol/wire/fabric.js";
import { type Connection, openConnection, type QueueOptions, RdmaError } from "../../rdma/index.js";
import { nearestRank } from "../../text/percentile.js";
import type { LoopWatch } from "./loop-watch.js";

const rounds = { small: 200, large: 8, bulk: 256 };
/** A slow path gets fewer rounds, so that it does not hold up the sweep. */
const budgetMs = { small: 2500, large: 500, bulk: 300 };
const fewestRounds = { small: 12, large: 3, bulk: 2 };
/** These errors come from a host's own limits, and say nothing about a path. */
const hostErrors = ["EMEMLOCK", "ENOMEM", "EMFILE", "EACCES", "EPERM", "EREJECTED"];

const ignore = () => {};

/** Lets one test at a time send its messages, so that a node's tests do not slow each other down. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.catch(ignore);
    return result;
  }
}

export interface EchoOptions {
  device: string;
  port: number;
  localAddress: string;
  host: string;
  listenPort: number;
  /** The listener accepts only a connection that shows this. */
  password: Buffer;
  tos: number | null;
  bandwidth: boolean;
  timed: boolean;
  /** The limit on connecting, and on each round trip. */
  timeoutMs: number;
  signal: AbortSignal;
}

/** With room for only one SEND, a lost ACK holds up the next message, and so it is noticed like any other lost packet. */
export function queuesFor(bandwidth: boolean): QueueOptions {
  return bandwidth
    ? { sendDepth: bulkWindow, receiveDepth: bulkWindow + 1, maxMessageBytes: probeBytes.bulk }
    : { sendDepth: 1, receiveDepth: 2, maxMessageBytes: probeBytes.large };
}

/** Each echo starts with how late this side's event loop has run so far. It ends when the other side disconnects. */
export async function serveEchoes(connection: Connection, loop: LoopWatch): Promise<void> {
  try {
    for (let left = rounds.small + rounds.large + rounds.bulk * bulkWindow; left > 0; left--) {
      const message = await connection.receive();
      if (!message) break;
      message.writeDoubleBE(loop.lateMs);
      // A failed SEND also ends `receive`.
      connection.send(message).catch(ignore);
    }
    await connection.close();
  } catch {
    // The other side reports what went wrong.
    connection.destroy();
  }
}

interface Trip {
  ms: number;
  /** How much of it this side's event loop was late for. */
  lateMs: number;
  /** The other side's running total of lateness. */
  peerLateMs: number;
}

function percentileUs(times: number[], percent: number): number {
  const sorted = times.toSorted((a, b) => a - b);
  return Math.round(1000 * (nearestRank(sorted, percent) ?? 0));
}

const timesOf = (trips: Trip[]) => trips.map(({ ms }) => ms);

/** The first and last of `trips` only supply their neighbours' totals of lateness. */
function summarise(trips: Trip[]) {
  const inner = trips.slice(1, -1).map((trip, at) => {
    const [before = 0, now = 0, after = 0] = trips.slice(at, at + 3).map(({ peerLateMs }) => peerLateMs);
    // The other side may stand still after it has written its total, and then the next echo tells.
    return { ...trip, peerMs: now - before, wireMs: trip.ms - trip.lateMs - (after - before) };
  });
  const times = timesOf(inner);
  const bestMs = percentileUs(times, 10) / 1000;
  // A lost packet is sent again after 67 ms, or sooner by adapters that adapt their timeout.
  const stallMs = bestMs + Math.min(40, 12 + 10 * bestMs);
  return {
    stalls: inner.filter(({ wireMs }) => wireMs > stallMs).length,
    bestUs: percentileUs(times, 10),
    medianUs: percentileUs(times, 50),
    p99Us: percentileUs(times, 99),
    fromDelayUs: percentileUs(
      inner.map(({ lateMs }) => lateMs),
      50,
    ),
    toDelayUs: Math.max(
      0,
      percentileUs(
        inner.map(({ peerMs }) => peerMs),
        50,
      ),
    ),
  };
}

class EchoClient {
  stage: keyof typeof rounds = "small";

  constructor(
    private readonly connection: Connection,
    private readonly loop: LoopWatch,
    private readonly onTrip: () => void,
  ) {}

  async check(): Promise<ProbeResult> {
    await this.#repeat("small", 1);
    await this.#repeat("large", 1);
    return { result: "passed" };
  }

  async measure(bandwidth: boolean): Promise<ProbeResult> {
    const small = await this.#repeat("small");
    const large = await this.#repeat("large");
    const bulk = bandwidth ? await this.#repeat("bulk") : null;
    return {
      result: "done",
      ...summarise(small),
      largeUs: percentileUs(timesOf(large), 25),
      bulkUs: bulk && percentileUs(timesOf(bulk), 25),
    };
  }

  async #repeat(stage: keyof typeof rounds, most = rounds[stage]): Promise<Trip[]> {
    this.stage = stage;
    const message = Buffer.alloc(probeBytes[stage], "rdma-chat sweep ");
    const deadline = performance.now() + budgetMs[stage];
    const trips: Trip[] = [];
    while (trips.length < most && (trips.length < fewestRounds[stage] || performance.now() < deadline))
      trips.push(await this.#trip(message, stage === "bulk" ? bulkWindow : 1));
    return trips;
  }

  async #trip(message: Buffer, window: number): Promise<Trip> {
    const { connection, loop } = this;
    this.onTrip();
    const lateBeforeMs = loop.lateMs;
    const startMs = performance.now();
    // A failed SEND also ends `receive`.
    for (let sent = 0; sent < window; sent++) connection.send(message).catch(ignore);
    let echo: Buffer | null = null;
    for (let received = 0; received < window; received++) echo = await connection.receive();
    const ms = performance.now() - startMs;
    if (!echo) throw new RdmaError("ECLOSED", "The connection was closed.");
    if (echo.compare(message, 8, message.length, 8) !== 0)
      throw new RdmaError("EPROTO", "A message came back changed.");
    return { ms, lateMs: loop.lateMs - lateBeforeMs, peerLateMs: echo.readDoubleBE() };
  }
}

function failureOf(error: unknown, stage: EchoClient["stage"] | "connect", silent: boolean): ProbeResult {
  if (!(error instanceof RdmaError)) throw error;
  // The first sentence is the cause. The rest is a remedy for someone who connects by hand.
  const cause = error.message.replace(/\. .*/s, ".").slice(0, 500);
  if (hostErrors.includes(error.code)) return { result: "untested", error: error.message.slice(0, 1000) };
  if (stage === "connect") return { result: "failed", error: `No connection: ${cause}` };
  if (stage === "large" && error.code !== "EPROTO") {
    const text = `Messages of ${probeBytes.small} bytes got through, and those of ${probeBytes.large} bytes did not.`;
    return { result: "mtu", error: text };
  }
  return { result: "failed", error: silent ? "It connected, but a message got no answer." : cause };
}

/** Tests one direction of a path. Whatever happens, its queue pair is gone when it returns. */
export async function testPath(options: EchoOptions, loop: LoopWatch, turns: Turns): Promise<ProbeResult> {
  const { device, port, localAddress, host, listenPort, password, tos, bandwidth, timeoutMs, signal } =
    options;
  let connection: Connection;
  try {
    connection = await openConnection({
      ...queuesFor(bandwidth),
      ...(tos !== null && { tos }),
      ...{ host, port: listenPort, localAddress, privateData: password, timeoutMs, signal },
    });
  } catch (error) {
    return failureOf(error, "connect", false);
  }
  let silent = false;
  const abandon = () => {
    silent = true;
    connection.destroy();
  };
  let watchdog: NodeJS.Timeout | undefined;
  const restartWatchdog = () => {
    watchdog = watchdog?.refresh() ?? setTimeout(abandon, timeoutMs);
  };
  signal.addEventListener("abort", abandon);
  const client = new EchoClient(connection, loop, restartWatchdog);
  try {
    const { route } = connection;
    if (route.device !== device || route.devicePort !== port)
      return {
        result: "untested",
        error: `Traffic from ${localAddress} leaves by ${route.device}, not by ${device}.`,
      };
    return await (options.timed ? turns.take(() => client.measure(bandwidth)) : client.check());
  } catch (error) {
    return failureOf(error, client.stage, silent);
  } finally {
    clearTimeout(watchdog);
    signal.removeEventListener("abort", abandon);
    connection.destroy();
  }
}
