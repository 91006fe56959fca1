import { Counter, Gauge, type Registry } from "prom-client";
import type { Peer, PortCounters, Status } from "../../protocol/api/results.js";

export interface Reading {
  status: Omit<Status, "user">;
  counts: { sent: number; received: number };
  peers: Peer[];
  ports: PortCounters[];
}

type Labels = Record<string, string | number>;
/** A null value is left out: unknown is not zero. */
type Sample = [value: number | null, labels?: Labels];

/** As Prometheus has it, a name that ends in _total is a counter. */
function add(registry: Registry, name: string, help: string, samples: Sample[]): void {
  // The library would show a series with no samples and no labels as 0.
  if (samples.length === 0) return;
  const labelNames = Object.keys(samples[0]?.[1] ?? {});
  const definition = { name: `rdma_chat_${name}`, help, labelNames, registers: [registry] };
  const series = name.endsWith("_total") ? new Counter(definition) : new Gauge(definition);
  for (const [value, labels = {}] of samples) if (value !== null) series.inc(labels, value);
}

function addDaemon(registry: Registry, { status, counts }: Reading): void {
  const { node, version, security, transport, store } = status;
  const one = (name: string, help: string, value: number | boolean) =>
    add(registry, name, help, [[Number(value)]]);
  add(registry, "info", "The daemon's name, release and settings.", [
    [1, { node, version, security, transport }],
  ]);
  one("start_time_seconds", "When the daemon started.", Date.parse(status.startedAt) / 1000);
  one("resident_memory_bytes", "The daemon's resident memory.", process.memoryUsage.rss());
  const { user, system } = process.cpuUsage();
  one("cpu_seconds_total", "Processor time that the daemon has used.", (user + system) / 1e6);
  one("rdma_available", "1 if this node can use RDMA.", status.rdma.available);
  one("warnings", "Warnings that `rdma-chat status` shows.", status.warnings.length);
  one("clients", "Connections to the local socket.", status.clients);
  one("messages_sent_total", "Messages, edits and deletes made on this node.", counts.sent);
  one("messages_received_total", "Messages, edits and deletes taken from peers.", counts.received);
  const missed = status.gaps.reduce((sum, gap) => sum + gap.missed, 0);
  one("messages_missed", "Messages that peers had pruned before this node got them.", missed);
  one("store_messages", "Messages in the store.", store.messages);
  one("store_bytes", "What counts against retain-size.", store.bytes);
  one("store_file_bytes", "What counts against retain-files.", store.fileBytes);
  one("store_failing", "1 while the disk refuses writes.", store.error !== null);
}

function addLinks(registry: Registry, { peers }: Reading): void {
  const named = new Map<string, Peer>();
  for (const peer of peers) {
    const name = peer.node ?? peer.address ?? "";
    if (named.get(name)?.state !== "up") named.set(name, peer);
  }
  const each = (name: string, help: string, read: (peer: Peer) => number | null) =>
    add(
      registry,
      name,
      help,
      [...named].map(([name, peer]) => [read(peer), { peer: name }]),
    );
  const scaled = (value: number | null, perSecond: number) => (value === null ? null : value / perSecond);
  const upOn = (transport: string) =>
    peers.filter((peer) => peer.state === "up" && peer.transport === transport);
  add(registry, "peers", "Peers that have a link, or should have one.", [[peers.length]]);
  add(
    registry,
    "links",
    "Links that are up.",
    ["rdma", "tcp"].map((transport) => [upOn(transport).length, { transport }]),
  );
  each("peer_up", "1 while the link is up.", ({ state }) => Number(state === "up"));
  each("peer_rdma", "1 while the link is up on RDMA.", (peer) =>
    Number(peer.state === "up" && peer.transport === "rdma"),
  );
  each("peer_round_trip_seconds", "The link's round trip.", ({ rttUs }) => scaled(rttUs, 1e6));
  each(
    "peer_queued_messages",
    "Messages from this node that the peer is not known to have.",
    ({ queued }) => queued,
  );
  each("peer_clock_skew_seconds", "How far the peer's clock is ahead.", ({ clockSkewMs }) =>
    scaled(clockSkewMs, 1e3),
  );
  each("peer_sent_bytes_total", "Bytes sent over the present link.", ({ sentBytes }) => sentBytes);
  each(
    "peer_received_bytes_total",
    "Bytes received over the present link.",
    ({ receivedBytes }) => receivedBytes,
  );
}

function addPorts(registry: Registry, { ports }: Reading): void {
  const active = ports.map(
    ({ device, port, state }): Sample => [Number(state === "active"), { device, port }],
  );
  add(registry, "port_active", "1 while the RDMA port is active.", active);
  for (const { name, label } of ports[0]?.counters ?? []) {
    const samples = ports.map(
      ({ device, port, counters }): Sample => [
        counters.find((counter) => counter.name === name)?.value ?? null,
        { device, port },
      ],
    );
    const words = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    add(registry, `port_${words}_total`, `Port counter, for every program's traffic: ${label}.`, samples);
  }
}

export function addSeries(registry: Registry, reading: Reading): void {
  addDaemon(registry, reading);
  addLinks(registry, reading);
  addPorts(registry, reading);
}
