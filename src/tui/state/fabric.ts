import type { Peer, PortCounters } from "../../protocol/api/results.js";
import type { State } from "./state.js";

/** What the fabric view has seen of one link. Rates are bytes a second. */
export interface LinkHistory {
  peer: Peer;
  atMs: number;
  rttsUs: readonly (number | null)[];
  sentRate: number | null;
  receivedRate: number | null;
}

export type Port = Omit<PortCounters, "counters"> & {
  counters: (PortCounters["counters"][number] & { rate: number | null })[];
};

export interface PortsSample {
  atMs: number;
  ports: readonly Port[];
}

export const maxSamples = 30;
/** A rate is mostly noise if its samples are closer than the first gap, and out of date beyond the second. */
const shortestGapMs = 500;
const longestGapMs = 5000;

const natural = new Intl.Collator("en", { numeric: true }).compare;

export function peerName(peer: Peer): string {
  return peer.node ?? peer.address ?? "?";
}

export function linkKey(peer: Peer): string {
  return `${peer.node} ${peer.node ? "" : peer.address}`;
}

/** A counter that fell has wrapped or was reset, and gives no rate. */
function rate(before: number | null | undefined, now: number | null, gapMs: number): number | null {
  if (typeof before !== "number" || now === null || now < before || gapMs > longestGapMs) return null;
  return ((now - before) * 1000) / gapMs;
}

function sample(before: LinkHistory | undefined, peer: Peer, atMs: number): LinkHistory {
  const gapMs = atMs - (before?.atMs ?? Number.NEGATIVE_INFINITY);
  if (before && gapMs < shortestGapMs) return before;
  const same = peer.state === "up" && before?.peer.since === peer.since ? before.peer : undefined;
  return {
    peer,
    atMs,
    rttsUs: [...(before?.rttsUs ?? []), peer.state === "up" ? peer.rttUs : null].slice(-maxSamples),
    sentRate: rate(same?.sentBytes, peer.sentBytes, gapMs),
    receivedRate: rate(same?.receivedBytes, peer.receivedBytes, gapMs),
  };
}

/** Links in trouble come first, so that they show in a list of hundreds. */
export function applyPeers(state: State, peers: readonly Peer[], atMs: number): State {
  const rank = (peer: Peer) => (peer.state !== "up" ? 0 : peer.warning || peer.error ? 1 : 2);
  return {
    ...state,
    peers: peers.toSorted((a, b) => rank(a) - rank(b) || natural(peerName(a), peerName(b))),
    links: new Map(peers.map((peer) => [linkKey(peer), sample(state.links.get(linkKey(peer)), peer, atMs)])),
  };
}

export function applyPorts(state: State, ports: readonly PortCounters[], atMs: number): State {
  const gapMs = atMs - (state.ports?.atMs ?? Number.NEGATIVE_INFINITY);
  if (gapMs < shortestGapMs) return state;
  const withRates = (port: PortCounters): Port => {
    const before = state.ports?.ports.find(
      (other) => other.device === port.device && other.port === port.port,
    );
    const valueBefore = (name: string) => before?.counters.find((counter) => counter.name === name)?.value;
    const counters = port.counters.map((now) => ({
      ...now,
      rate: rate(valueBefore(now.name), now.value, gapMs),
    }));
    return { ...port, counters };
  };
  return { ...state, ports: { atMs, ports: ports.map(withRates) } };
}

/** The peers whose name, state, transport, device or address holds every word of the filter. */
export function matchingPeers(peers: readonly Peer[], filter: string): readonly Peer[] {
  const words = filter.toLowerCase().split(/\s+/);
  return peers.filter(({ node, state, transport, device, address }) => {
    const text = [node, state, transport, device, address].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
