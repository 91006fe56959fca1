import type { Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { formatHostPort } from "../../text/host-port.js";
import { formatDuration } from "../../text/units.js";
import type { DialContext, Dialler } from "./dialler.js";
import { shortName } from "./dialler-set.js";
import type { Member } from "./roster.js";

/** A peer that had dialled this node, and is gone. */
export interface Departure {
  reason: string;
  address: string;
  at: number;
}

const noticeKeptMs = 30_000;
const wrongClockMs = 5000;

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

function warningOf({ node, notice, link: { heartbeat } }: Member): string | null {
  if (notice && performance.now() - notice.at < noticeKeptMs) return notice.text;
  const skewMs = heartbeat.skewMs ?? 0;
  if (Math.abs(skewMs) < wrongClockMs + (heartbeat.rttUs ?? 0) / 1000) return null;
  const way = skewMs > 0 ? "ahead of" : "behind";
  return `The clock of ${node} is ${formatDuration(Math.abs(skewMs))} ${way} this node's. Order is kept, but times mislead: check NTP on both.`;
}

function whyNotRdma(
  { node, link }: Member,
  dialler: Dialler | undefined,
  context: DialContext,
): string | null {
  if (link.wire.transport === "rdma" || context.mode === "tcp") return null;
  const local = context.rdmaError();
  if (local) return local;
  if (!dialler) return `${node} dialled over TCP rather than RDMA; \`rdma-chat peers\` there says why.`;
  if (context.addressesOf(node).rdma.length === 0) {
    return `${node} does not listen on RDMA; \`rdma-chat doctor\` there says why.`;
  }
  return dialler.rdmaError ?? "Moving to RDMA.";
}

/** One row for each node, and for each address that has not answered. */
export function reportPeers(
  context: DialContext,
  diallers: readonly Dialler[],
  departures: ReadonlyMap<string, Departure>,
  queuedFor: (node: string | null) => number,
): Peer[] {
  const byNode = new Map(diallers.toReversed().map((dialler) => [dialler.node, dialler]));
  const rows = new Map<string, Peer>();
  const add = (key: string, peer: Omit<Peer, "queued">) => {
    const { node, state, transport, address, device, rttUs, ...rest } = peer;
    const row = { node, state, transport, address, device, rttUs, queued: queuedFor(node), ...rest };
    if (!rows.has(key)) rows.set(key, row);
  };

  for (const member of context.roster.members.filter(({ confirmed }) => confirmed)) {
    const { node, link, hello } = member;
    const { transport, remote, device } = link.wire;
    // The port that a caller came from tells nobody anything.
    const listens = context.addressesOf(node)[transport].find(({ host }) => host === remote.host);
    add(node, {
      node,
      state: "up",
      transport,
      address: formatHostPort(link.dialled ? remote : (listens ?? remote)),
      device,
      rttUs: link.heartbeat.rttUs,
      error: whyNotRdma(member, byNode.get(node), context),
      warning: warningOf(member),
      clockSkewMs: link.heartbeat.skewMs,
      sentBytes: link.sentBytes,
      receivedBytes: link.receivedBytes,
      since: new Date(member.since).toISOString(),
      version: escapeControls(hello.release),
    });
  }
  // An address that has not answered needs no row if it is plainly that of a node which has one.
  const named = new Set([...rows.keys(), ...diallers.flatMap(({ node }) => node ?? [])]);
  const announced = [...named].flatMap((node) => Object.values(context.addressesOf(node)).flat());
  const taken = new Set(announced.map(formatHostPort));
  for (const { node, endpoint, error } of diallers) {
    if (node === null && endpoint && taken.has(formatHostPort(endpoint))) continue;
    if (node === null && endpoint && named.has(shortName(endpoint.host) ?? "")) continue;
    const address = endpoint && formatHostPort(endpoint);
    add(node ?? `~${address}`, { node, state: error ? "down" : "connecting", address, error, ...noLink });
  }
  for (const [node, { reason, address }] of departures) {
    add(node, { node, state: "down", address, error: reason, ...noLink });
  }
  const name = ({ node, address }: Peer) => node ?? address ?? "";
  const padded = (peer: Peer) => name(peer).replace(/\d+/g, (digits) => digits.padStart(8, "0"));
  return [...rows.values()]
    .map((peer) => ({ peer, key: padded(peer) }))
    .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
    .map(({ peer }) => peer);
}
