import { type Client, connect, type Peer } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { defaultWaitMs, limits } from "../../limits.js";
import { formatDuration, formatRoundTrip, parseDurationMs } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseInteger } from "../shared/option-values.js";
import { continueIfStdoutCloses, printJson } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { graceMs, sleep, withDaemonTimeout } from "../shared/timeouts.js";

const pollMs = 100;
const stateStyles = { up: "green", connecting: "yellow", down: "red" } as const;

function printPeers(peers: Peer[], json: boolean | undefined): void {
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

/** Returns the peers once `isEnough` accepts them or time runs out. It keeps trying if the daemon restarts. */
async function waitForPeers(
  client: Client,
  isEnough: (peers: Peer[]) => boolean,
  timeoutMs: number,
): Promise<Peer[]> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const remainingMs = Math.max(0, deadline - performance.now());
    try {
      const { peers } = await withDaemonTimeout(client.call("peers", {}), remainingMs + graceMs);
      if (isEnough(peers) || remainingMs === 0) return peers;
    } catch (error) {
      if (remainingMs === 0 || !(error instanceof ChatError) || error.code !== "no_daemon") throw error;
    }
    await sleep(Math.min(pollMs, remainingMs));
  }
}

export default defineCommand({
  options: {
    expect: { value: "N", help: "Wait until N links are up." },
    transport: { value: "rdma|tcp", help: "List or count only the links that use this transport." },
    timeout: { value: "T", help: "With --expect, exit 4 after this long (default: 30s)." },
    json: jsonOption,
  },
  examples: ["rdma-chat peers", "rdma-chat peers --expect 15 --transport rdma --timeout 1m"],
  async run({ options: { expect, transport, timeout, json }, daemon }) {
    const hasTransport = (peer: Peer) => !transport || peer.transport === transport;
    if (expect === undefined) {
      if (timeout !== undefined) throw usageError("--timeout needs --expect N.");
      const client = await connect(daemon);
      return printPeers((await withDaemonTimeout(client.call("peers", {}))).peers.filter(hasTransport), json);
    }
    // Scripts rely on the exit status, even if nothing reads the table.
    continueIfStdoutCloses();
    const wanted = parseInteger("--expect", expect, 0, limits.links);
    const timeoutMs = timeout === undefined ? defaultWaitMs : parseDurationMs(timeout);
    const countUp = (peers: Peer[]) =>
      new Set(peers.filter((peer) => peer.state === "up" && hasTransport(peer)).map(({ node }) => node)).size;
    const peers = await waitForPeers(await connect(daemon), (peers) => countUp(peers) >= wanted, timeoutMs);
    printPeers(peers, json);
    if (countUp(peers) >= wanted) return;
    const over = transport ? ` over ${transport}` : "";
    throw new ChatError(
      "timeout",
      `After ${formatDuration(timeoutMs)}, ${countUp(peers)} of ${wanted} expected links are up${over}.`,
    );
  },
});
