import { type Client, connect, type Peer } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { defaultWaitMs, limits } from "../../limits.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import { parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { outliveReader, printJson } from "../shared/output.js";
import { formatRoundTrip } from "../shared/round-trips.js";
import { printTable } from "../shared/table.js";
import { answered, graceMs, pause } from "../shared/timeouts.js";

const pollMs = 100;
const stateStyles = { up: "green", connecting: "yellow", down: "red" } as const;

function show(peers: Peer[], json: boolean | undefined): void {
  if (json) for (const peer of peers) printJson(peer);
  else
    printTable(
      ["NODE", "STATE", "TRANSPORT", "ADDRESS", "DEVICE", "RTT", "QUEUED", "NOTE"],
      peers.map((peer) => [
        peer.node,
        { text: peer.state, style: stateStyles[peer.state] },
        peer.transport,
        peer.address,
        peer.device,
        peer.rttUs === null ? null : formatRoundTrip(peer.rttUs),
        peer.queued,
        [peer.error, peer.warning].filter(Boolean).join(" "),
      ]),
    );
}

/** The last list seen: the first that is enough, or the one at the deadline. A restart is waited out. */
async function poll(client: Client, enough: (peers: Peer[]) => boolean, timeoutMs: number): Promise<Peer[]> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const leftMs = Math.max(0, deadline - performance.now());
    try {
      const { peers } = await answered(client.call("peers", {}), leftMs + graceMs);
      if (enough(peers) || leftMs === 0) return peers;
    } catch (error) {
      if (leftMs === 0 || !(error instanceof ChatError) || error.code !== "no_daemon") throw error;
    }
    await pause(Math.min(pollMs, leftMs));
  }
}

export default defineCommand({
  options: {
    expect: { value: "N", help: "wait until N links are up" },
    transport: { value: "rdma|tcp", help: "count, or else list, only links of this kind" },
    timeout: { value: "T", help: "with --expect: exit 4 after this long (default: 30s)" },
    json: jsonOption,
  },
  examples: ["rdma-chat peers", "rdma-chat peers --expect 15 --transport rdma --timeout 1m"],
  async run({ options: { expect, transport, timeout, json }, socket }) {
    const ofKind = (peer: Peer) => !transport || peer.transport === transport;
    if (expect === undefined) {
      if (timeout !== undefined) throw usageError("--timeout is for --expect N, which is missing.");
      const client = await connect({ socket });
      return show((await answered(client.call("peers", {}))).peers.filter(ofKind), json);
    }
    // The exit status is the answer, whether or not the table is read.
    outliveReader();
    const wanted = parseWhole("--expect", expect, 0, limits.links);
    const timeoutMs = timeout === undefined ? defaultWaitMs : parseDurationMs(timeout);
    const up = (peers: Peer[]) =>
      new Set(peers.filter((peer) => peer.state === "up" && ofKind(peer)).map(({ node }) => node)).size;
    const peers = await poll(await connect({ socket }), (peers) => up(peers) >= wanted, timeoutMs);
    show(peers, json);
    if (up(peers) >= wanted) return;
    const over = transport ? ` over ${transport}` : "";
    throw new ChatError(
      "timeout",
      `After ${formatDuration(timeoutMs)}, ${up(peers)} of ${wanted} expected links are up${over}.`,
    );
  },
});
