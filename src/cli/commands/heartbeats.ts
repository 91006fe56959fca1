import { connect, type Heartbeat } from "../../client/index.js";
import { formatTime } from "../../text/times.js";
import { formatDuration } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson, printNote } from "../shared/output.js";
import { type Cell, printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

function rowOf({ state, to, withinMs, leftMs, time, node, name }: Heartbeat): Cell[] {
  const missed = state === "missed";
  const left = missed ? null : formatDuration(leftMs);
  return [
    { text: state, style: missed ? "red" : "green" },
    to,
    formatDuration(withinMs),
    left,
    formatTime(time),
    node,
    name,
  ];
}

export default defineCommand({
  details: "It lists your own heartbeats from every node, with the missed ones first.",
  options: { json: jsonOption },
  examples: ["rdma-chat heartbeats"],
  async run({ options, daemon }) {
    const { heartbeats } = await withDaemonTimeout((await connect(daemon)).call("heartbeats", {}));
    heartbeats.sort((a, b) => a.state.localeCompare(b.state) || a.name.localeCompare(b.name));
    if (options.json) heartbeats.forEach(printJson);
    else if (heartbeats.length === 0) printNote("You have no heartbeats.");
    else printTable(["STATE", "TELLS", "WITHIN", "LEFT", "LAST CALL", "NODE", "NAME"], heartbeats.map(rowOf));
  },
});
