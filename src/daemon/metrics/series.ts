import { Counter, Gauge, type Registry } from "prom-client";
import type { LinkReading } from "../../fabric/inventory/port-facts.js";
import type { Peer, PortCounters, Status } from "../../protocol/api/results.js";

export interface Snapshot {
  status: Omit<Status, "user">;
  counts: { sent: number; received: number };
  peers: Peer[];
  ports: PortCounters[];
  links?: LinkReading[];
}

type Labels = Record<string, string | number>;
/** A null value means unknown. It is left out, so that it is not mistaken for zero. */
type Sample = [value: number | null, labels?: Labels];

/** By Prometheus convention, a name that ends in _total is a counter. Any other is a gauge. */
function add(registry: Registry, name: string, help: string, samples: Sample[]): void {
  // The library would show a series with no samples and no labels as 0.
  if (samples.length === 0) return;
  const labelNames = Object.keys(samples[0]?.[1] ?? {});
  const definition = { name: `rdma_chat_${name}`, help, labelNames, registers: [registry] };
  const series = name.endsWith("_total") ? new Counter(definition) : new Gauge(definition);
  for (const [value, labels = {}] of samples) if (value !== null) series.inc(labels, value);
}

function addDaemon(registry: Registry, { status, counts }: Snapshot): void {
  const { node, version, security, transport, store } = status;
  const addValue = (name: string, help: string, value: number | boolean) =>
    add(registry, name, help, [[Number(value)]]);
  add(registry, "info", "The daemon's name, release and settings.", [
    [1, { node, version, security, transport }],
  ]);
  addValue("start_time_seconds", "When the daemon started.", Date.parse(status.startedAt) / 1000);
  addValue("resident_memory_bytes", "The daemon's resident memory.", process.memoryUsage.rss());
  const { user, system } = process.cpuUsage();
  addValue("cpu_seconds_total", "Processor time that the daemon has used.", (user + system) / 1e6);
  addValue("rdma_available", "1 if this node can use RDMA.", status.rdma.available);
  addValue("warnings", "Warnings that `rdma-chat status` shows.", status.warnings.length);
  addValue("clients", "Connections to the local socket.", status.clients);
  addValue("messages_sent_total", "Messages, edits and deletes made on this node.", counts.sent);
  addValue("messages_received_total", "Messages, edits and deletes received from peers.", counts.received);
  const missed = status.gaps.reduce((sum, gap) => sum + gap.missed, 0);
  addValue("messages_missed", "Messages that peers had pruned or lost before this node got them.", missed);
  addValue("store_messages", "Messages in the store.", store.messages);
  addValue("store_bytes", "Bytes that count against retain-size.", store.bytes);
  addValue("store_file_bytes", "Bytes that count against retain-files.", store.fileBytes);
  addValue("store_failing", "1 while the disk refuses writes.", store.error !== null);
  addValue(
    "store_damaged",
    "1 if part of the store cannot be read. Stop the daemon and run rdma-chatd --repair.",
    store.damaged === true,
  );
  if (!status.sharedState) return;
  const { records, bytes, sentBodies } = status.sharedState;
  addValue("shared_records", "Records in the shared state, such as tokens and blocks.", records);
  addValue("shared_bytes", "Bytes that count against the limit on the shared state.", bytes);
  addValue(
    "shared_sent_total",
    "Digests, requests and answers sent to replicate the shared state.",
    sentBodies,
  );
}

function addLinks(registry: Registry, { peers }: Snapshot): void {
  const byLabel = new Map<string, Peer>();
  for (const peer of peers) {
    const name = peer.node ?? peer.address ?? "";
    if (byLabel.get(name)?.state !== "up") byLabel.set(name, peer);
  }
  const addPerPeer = (name: string, help: string, read: (peer: Peer) => number | null) =>
    add(
      registry,
      name,
      help,
      [...byLabel].map(([name, peer]) => [read(peer), { peer: name }]),
    );
  const toSeconds = (value: number | null, perSecond: number) => (value === null ? null : value / perSecond);
  const linksOver = (transport: string) =>
    peers.filter((peer) => peer.state === "up" && peer.transport === transport);
  add(registry, "peers", "Peers that have a link, or should have one.", [[peers.length]]);
  add(
    registry,
    "links",
    "Links that are up.",
    ["rdma", "tcp"].map((transport) => [linksOver(transport).length, { transport }]),
  );
  addPerPeer("peer_up", "1 while the link is up.", ({ state }) => Number(state === "up"));
  addPerPeer("peer_rdma", "1 while the link is up on RDMA.", (peer) =>
    Number(peer.state === "up" && peer.transport === "rdma"),
  );
  addPerPeer("peer_round_trip_seconds", "The link's round-trip time.", ({ rttUs }) => toSeconds(rttUs, 1e6));
  addPerPeer(
    "peer_queued_messages",
    "Messages from this node that the peer is not known to have.",
    ({ queued }) => queued,
  );
  addPerPeer("peer_clock_skew_seconds", "How far the peer's clock is ahead.", ({ clockSkewMs }) =>
    toSeconds(clockSkewMs, 1e3),
  );
  addPerPeer("peer_sent_bytes_total", "Bytes sent over the current link.", ({ sentBytes }) => sentBytes);
  addPerPeer(
    "peer_received_bytes_total",
    "Bytes received over the current link.",
    ({ receivedBytes }) => receivedBytes,
  );
}

function addPorts(registry: Registry, { ports, links = [] }: Snapshot): void {
  const active = ports.map(
    ({ device, port, state }): Sample => [
      state === "unknown" ? null : Number(state === "active"),
      { device, port },
    ],
  );
  add(registry, "port_active", "1 while the RDMA port is active.", active);
  // A port that is down reports a rate that means nothing.
  const rates = links.flatMap(({ device, port, state, rate }): Sample[] =>
    state === "active" ? [[Number.parseFloat(rate ?? "") * 125e6 || null, { device, port }]] : [],
  );
  add(registry, "port_rate_bytes_per_second", "The rate of the port's link, while it is active.", rates);
  for (const { name, label } of ports[0]?.counters ?? []) {
    const samples = ports.map(
      ({ device, port, counters }): Sample => [
        counters.find((counter) => counter.name === name)?.value ?? null,
        { device, port },
      ],
    );
    const snakeCaseName = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    add(
      registry,
      `port_${snakeCaseName}_total`,
      `Port counter, for every program's traffic: ${label}.`,
      samples,
    );
  }
}

export function addSeries(registry: Registry, snapshot: Snapshot): void {
  addDaemon(registry, snapshot);
  addLinks(registry, snapshot);
  addPorts(registry, snapshot);
}
