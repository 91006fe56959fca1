import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Logger } from "pino";
import { Histogram, Registry } from "prom-client";
import { ChatError, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import { reasonOf } from "../config/text-file.js";
import { watchLoopTurns } from "./loop-turns.js";
import { portCounters } from "./port-counters.js";
import { addSeries, type Reading } from "./series.js";

interface Source {
  readonly counts: Reading["counts"];
  status(): Reading["status"];
  peers(): Reading["peers"];
}

const connectionMs = 10_000;
/** A page is reused for this many times as long as it took to make, so scrapers get a bounded share of the loop. */
const reuseFactor = 10;

function loopDelay(): Histogram {
  const histogram = new Histogram({
    name: "rdma_chat_event_loop_delay_seconds",
    help: "How long each turn of the event loop kept other events waiting.",
    buckets: [0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [],
  });
  watchLoopTurns((busyMs) => histogram.observe(busyMs / 1000));
  return histogram;
}

function pages(daemon: Source): () => Promise<string> {
  const delay = loopDelay();
  let page = Promise.resolve("");
  let staleAtMs = 0;
  const make = async () => {
    const ports = await portCounters().catch(() => []);
    const startedMs = performance.now();
    try {
      // A new registry each time, so that a peer that is gone leaves no series behind.
      const registry = new Registry();
      addSeries(registry, { status: daemon.status(), counts: daemon.counts, peers: daemon.peers(), ports });
      registry.registerMetric(delay);
      return await registry.metrics();
    } finally {
      staleAtMs = startedMs + reuseFactor * (performance.now() - startedMs);
    }
  };
  return () => {
    if (performance.now() >= staleAtMs) [staleAtMs, page] = [Number.POSITIVE_INFINITY, make()];
    return page;
  };
}

/** Serves Prometheus text until the process ends. All is read when asked for, so nothing runs between scrapes. */
export async function serveMetrics(endpoint: HostPort, daemon: Source, log: Logger): Promise<void> {
  const page = pages(daemon);
  const answer = async ({ method, url = "" }: IncomingMessage, response: ServerResponse) => {
    const reply = (status: number, body: string, headers = {}) =>
      response.writeHead(status, { "content-type": "text/plain", connection: "close", ...headers }).end(body);
    if (url.split("?", 1)[0] !== "/metrics") return reply(404, "The metrics are at /metrics.\n");
    if (method !== "GET" && method !== "HEAD") return reply(405, "Use GET.\n", { allow: "GET, HEAD" });
    try {
      return reply(200, await page(), { "content-type": Registry.PROMETHEUS_CONTENT_TYPE });
    } catch (error) {
      log.error({ event: "metrics-failed", error: messageOf(error) }, "Could not read the metrics");
      return reply(500, "Could not read the metrics. The daemon's log says why.\n");
    }
  };
  // Node's own check for slow clients would wake the daemon twice a minute; each connection has a deadline instead.
  const server = createServer({ connectionsCheckingInterval: 2 ** 31 - 1 }, answer);
  server.maxConnections = limits.metricsConnections;
  server.on("connection", (socket) => {
    const deadline = setTimeout(() => socket.destroy(), connectionMs);
    socket.on("close", () => clearTimeout(deadline));
  });
  const address = formatHostPort(endpoint);
  await once(server.listen(endpoint.port, endpoint.host || undefined), "listening").catch((error) => {
    throw new ChatError(
      "unreachable",
      `Cannot serve metrics on ${address}: ${reasonOf(error)}. Change --metrics.`,
    );
  });
  server.on("error", (error) =>
    log.warn({ event: "metrics-failed", error: error.message }, "A scrape failed"),
  );
  log.info({ event: "metrics", address }, "Serving metrics");
}
