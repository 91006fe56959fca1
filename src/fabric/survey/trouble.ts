// Ranks the trouble counters of many nodes.
import type { ClusterCounter, Trouble } from "../../protocol/model/fabric.js";
import { counterKinds } from "../inventory/counter-names.js";

const labels = new Map(counterKinds.map(({ name, label }) => [name, label]));

/** A later release may have counters that this one has no label for. */
export const labelOf = (name: string): string => labels.get(name) ?? name;

/** What a rise in each counter usually means. */
export const meanings = new Map([
  ["retransmits", "loss, or a peer that is gone"],
  ["naksReceived", "loss on the way out"],
  ["outOfSequence", "loss on the way in"],
  ["duplicates", "lost or late ACKs"],
  ["retriesExceeded", "a dead path or a wrong MTU"],
  ["rnrSent", "a slow program here"],
  ["rnrReceived", "a slow program at a peer"],
  ["ecnMarks", "congestion on the way in"],
  ["congestionNoticesSent", "congestion on the way in"],
  ["congestionNoticesReceived", "congestion on the way out"],
  ["pausesSent", "this host cannot keep up"],
  ["pausesReceived", "congestion in the switch"],
  ["receiveErrors", "a bad cable or transceiver"],
  ["sendDiscards", "a link that is down or jammed"],
  ["linkDowns", "a loose cable, or a reboot"],
  ["linkRecoveries", "a cable that is failing"],
  ["symbolErrors", "a bad cable or transceiver"],
  ["sendWaits", "load; compare between ports"],
  ["receiveDiscards", "a full buffer; check PFC"],
]);

/** InfiniBand's error counters stop at their largest value. */
const maxima = new Map([
  ["linkDowns", 255],
  ["linkRecoveries", 255],
  ["symbolErrors", 65_535],
  ["receiveErrors", 65_535],
  ["sendDiscards", 65_535],
  ["sendWaits", 2 ** 32 - 1],
]);

export const isFull = ({ name, value }: { name: string; value: number | null }): boolean =>
  maxima.get(name) === value;

/** It counts clock ticks and rises on every busy port, so it would bury the counters of real events. */
const isBackground = ({ name }: Trouble) => name === "sendWaits";
const tierOf = (counter: Trouble) => (counter.perSecond ? 0 : 2) + Number(isBackground(counter));

/** Returns the counters with the fastest-rising first, and then those that stand still, highest first. */
export function rankCounters(nodes: { node: string; counters: Trouble[] }[]): ClusterCounter[] {
  return nodes
    .flatMap(({ node, counters }) =>
      counters.map((counter) => ({
        node,
        ...counter,
        label: labelOf(counter.name),
        meaning: isFull(counter)
          ? "it is full, and cannot rise until reset"
          : (meanings.get(counter.name) ?? ""),
      })),
    )
    .sort((a, b) => tierOf(a) - tierOf(b) || (b.perSecond ?? 0) - (a.perSecond ?? 0) || b.value - a.value);
}
