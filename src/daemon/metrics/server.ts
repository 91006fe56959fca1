import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Logger } from "pino";
import { Registry } from "prom-client";
import { ChatError, messageOf } from "../../errors.js";
import { readLinks } from "../../fabric/inventory/port-facts.js";
import { limits } from "../../limits.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import { describeSystemError } from "../config/errors.js";
import { startLoopDelayHistogram } from "./event-loop.js";
import { portCounters } from "./port-counters.js";
import { addSeries, type Snapshot } from "./series.js";

/** What the metrics read from the daemon. */
interface MetricsSource {
  readonly counts: Snapshot["counts"];
  status(): Snapshot["status"];
  peers(): Snapshot["peers"];
}

const connectionTimeoutMs = 10_000;
/** A page is reused for this many times as long as it took to render, which limits the CPU that scrapers can use. */
const reuseFactor = 10;

function createPageCache(daemon: MetricsSource): () => Promise<string> {
  const delay = startLoopDelayHistogram();
  let page = Promise.resolve("");
  let staleAtMs = 0;
  const render = async () => {
    const [ports, links] = await Promise.all([portCounters().catch(() => []), readLinks()]);
    const startedMs = performance.now();
    try {
      // Each page has a new registry, so that a peer that has gone leaves no series behind.
      const registry = new Registry();
      addSeries(registry, {
        status: daemon.status(),
        counts: daemon.counts,
        peers: daemon.peers(),
        ports,
        links,
      });
      registry.registerMetric(delay);
      return await registry.metrics();
    } finally {
      staleAtMs = startedMs + reuseFactor * (performance.now() - startedMs);
    }
  };
  return () => {
    if (performance.now() >= staleAtMs) [staleAtMs, page] = [Number.POSITIVE_INFINITY, render()];
    return page;
  };
}

/** Serves Prometheus text until the process ends. Values are read on request, so nothing runs between scrapes. */
export async function serveMetrics(hostPort: HostPort, daemon: MetricsSource, logger: Logger): Promise<void> {
  const page = createPageCache(daemon);
  const handleRequest = async ({ method, url = "" }: IncomingMessage, response: ServerResponse) => {
    const reply = (status: number, body: string, headers = {}) =>
      response.writeHead(status, { "content-type": "text/plain", connection: "close", ...headers }).end(body);
    if (url.split("?", 1)[0] !== "/metrics") return reply(404, "The metrics are at /metrics.\n");
    if (method !== "GET" && method !== "HEAD") return reply(405, "Use GET.\n", { allow: "GET, HEAD" });
    try {
      return reply(200, await page(), { "content-type": Registry.PROMETHEUS_CONTENT_TYPE });
    } catch (error) {
      logger.error({ event: "metrics-failed", error: messageOf(error) }, "Could not read the metrics");
      return reply(500, "Could not read the metrics. The daemon's log says why.\n");
    }
  };
  // Node's own check for slow clients would wake the daemon twice a minute, so each connection has a deadline instead.
  const server = createServer({ connectionsCheckingInterval: 2 ** 31 - 1 }, handleRequest);
  server.maxConnections = limits.metricsConnections;
  server.on("connection", (socket) => {
    const deadline = setTimeout(() => socket.destroy(), connectionTimeoutMs);
    socket.on("close", () => clearTimeout(deadline));
  });
  const address = formatHostPort(hostPort);
  await once(server.listen(hostPort.port, hostPort.host || undefined), "listening").catch((error) => {
    throw new ChatError(
      "unreachable",
      `Cannot serve metrics on ${address}: ${describeSystemError(error)}. Choose another address with --metrics.`,
    );
  });
  server.on("error", (error) =>
    logger.warn({ event: "metrics-failed", error: error.message }, "A scrape failed"),
  );
  logger.info({ event: "metrics", address }, "Serving metrics");
}
