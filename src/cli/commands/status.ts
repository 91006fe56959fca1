import { type Client, connect, type Status } from "../../client/index.js";
import { formatBytes, formatDuration } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { type Cell, printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const securityDescriptions = {
  key: "links are encrypted with the cluster key",
  insecure: "none (--insecure): anyone who reaches the port can read and write",
  local: "there is no cluster key, so this node has no links",
};

function rows(status: Status, { socket, server }: Client): Cell[][] {
  const { rdma, store, peers } = status;
  const upFor = formatDuration(Math.max(0, Date.now() - Date.parse(status.startedAt)));
  const problems = [
    ...(store.error ? [store.error] : []),
    ...status.warnings,
    ...status.gaps.map(
      ({ node, missed }) =>
        `${missed} messages from ${node} were pruned or lost to damage before this node could get them`,
    ),
  ];
  return [
    ["node", status.node],
    ["you", `${status.user}@${status.node}`],
    ["daemon", `${status.version}, pid ${status.pid}, up ${upFor}`],
    [server === null ? "socket" : "server", socket],
    ["security", securityDescriptions[status.security]],
    ["transport", status.transport],
    ["rdma", rdma.available ? "available" : `unavailable: ${rdma.error}`],
    [
      "listening",
      status.listening.map(({ transport, address }) => `${transport} ${address}`).join(", ") || "no",
    ],
    [
      "peers",
      { text: `${peers.up} of ${peers.total} up`, style: peers.up < peers.total ? "yellow" : undefined },
    ],
    ["clients", status.clients],
    [
      "messages",
      `${store.messages} (${formatBytes(store.bytes)}, and ${formatBytes(store.fileBytes)} of files)`,
    ],
    ["cursor", status.cursor],
    ...problems.map((text): Cell[] => ["warning", { text, style: "yellow" }]),
  ];
}

export default defineCommand({
  options: { json: jsonOption },
  examples: ["rdma-chat status", "rdma-chat status --json | jq -r .cursor"],
  async run({ options, daemon }) {
    const client = await connect(daemon);
    const status = await withDaemonTimeout(client.call("status", {}));
    if (options.json) printJson(status);
    else printTable(null, rows(status, client));
  },
});
