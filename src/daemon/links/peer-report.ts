import type { Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { formatHostPort } from "../../text/host-port.js";
import { formatDuration } from "../../text/units.js";
import type { DialContext, Dialler } from "./dialler.js";
import { shortHostName } from "./dialler-set.js";
import type { ActiveLink } from "./link-table.js";

/** A peer that had dialled this node and whose link was lost. It has no dialler, so this record keeps it listed. */
export interface LostPeer {
  reason: string;
  address: string;
  at: number;
}

const noticeKeptMs = 30_000;
const maxClockSkewMs = 5000;

const noLink = {
  transport: null,
  device: null,
  rttUs: null,
  warning: null,
  clockSkewMs: null,
  sentBytes: 0,
  receivedBytes: 0,
  since: null,
  version: null,
};

function warningOf({ node, notice, link: { heartbeat } }: ActiveLink): string | null {
  if (notice && performance.now() - notice.at < noticeKeptMs) return notice.text;
  const skewMs = heartbeat.skewMs ?? 0;
  if (Math.abs(skewMs) < maxClockSkewMs + (heartbeat.rttUs ?? 0) / 1000) return null;
  const direction = skewMs > 0 ? "ahead of" : "behind";
  return `The clock of ${node} is ${formatDuration(Math.abs(skewMs))} ${direction} this node's. Messages stay in order, but their times will be misleading. Check NTP on both nodes.`;
}

function whyNotRdma(
  { node, link }: ActiveLink,
  dialler: Dialler | undefined,
  context: DialContext,
): string | null {
  if (link.connection.transport === "rdma" || context.mode === "tcp") return null;
  const localError = context.rdmaError();
  if (localError) return localError;
  if (!dialler)
    return `${node} dialled this node over TCP rather than RDMA. Run \`rdma-chat peers\` there to see why.`;
  if (context.addressesOf(node).rdma.length === 0) {
    return `${node} does not listen on RDMA. Run \`rdma-chat doctor\` there to see why.`;
  }
  return dialler.rdmaError ?? "The link is moving to RDMA.";
}

/** Builds the result of `peers`: one row for each node, and one for each address that has not answered. */
export function reportPeers(
  context: DialContext,
  diallers: readonly Dialler[],
  lostPeers: ReadonlyMap<string, LostPeer>,
  queuedFor: (node: string | null) => number,
): Peer[] {
  const byNode = new Map(diallers.toReversed().map((dialler) => [dialler.node, dialler]));
  const rows = new Map<string, Peer>();
  const add = (key: string, peer: Omit<Peer, "queued">) => {
    const { node, state, transport, address, device, rttUs, ...rest } = peer;
    const row = { node, state, transport, address, device, rttUs, queued: queuedFor(node), ...rest };
    if (!rows.has(key)) rows.set(key, row);
  };

  for (const active of context.links.all.filter(({ confirmed }) => confirmed)) {
    const { node, link, hello } = active;
    const { transport, remote, device } = link.connection;
    // The source port of an incoming connection is of no use to a reader, so show where the peer listens.
    const listenAddress = context.addressesOf(node)[transport].find(({ host }) => host === remote.host);
    add(node, {
      node,
      state: "up",
      transport,
      address: formatHostPort(link.dialled ? remote : (listenAddress ?? remote)),
      device,
      rttUs: link.heartbeat.rttUs,
      error: whyNotRdma(active, byNode.get(node), context),
      warning: warningOf(active),
      clockSkewMs: link.heartbeat.skewMs,
      sentBytes: link.sentBytes,
      receivedBytes: link.receivedBytes,
      since: new Date(active.since).toISOString(),
      version: escapeControls(hello.release),
    });
  }
  // An address that has not answered gets no row if it clearly belongs to a node which already has one.
  const knownNodes = new Set([...rows.keys(), ...diallers.flatMap(({ node }) => node ?? [])]);
  const announced = [...knownNodes].flatMap((node) => Object.values(context.addressesOf(node)).flat());
  const announcedAddresses = new Set(announced.map(formatHostPort));
  for (const { node, address, error } of diallers) {
    if (node === null && address && announcedAddresses.has(formatHostPort(address))) continue;
    if (node === null && address && knownNodes.has(shortHostName(address.host) ?? "")) continue;
    const addressText = address && formatHostPort(address);
    add(node ?? `~${addressText}`, {
      node,
      state: error ? "down" : "connecting",
      address: addressText,
      error,
      ...noLink,
    });
  }
  for (const [node, { reason, address }] of lostPeers) {
    add(node, { node, state: "down", address, error: reason, ...noLink });
  }
  const name = ({ node, address }: Peer) => node ?? address ?? "";
  // Padding the numbers sorts gpu2 before gpu10.
  const padded = (peer: Peer) => name(peer).replace(/\d+/g, (digits) => digits.padStart(8, "0"));
  return [...rows.values()]
    .map((peer) => ({ peer, key: padded(peer) }))
    .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
    .map(({ peer }) => peer);
}
