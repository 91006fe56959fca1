import { connect } from "../../client/index.js";
import { formatTime } from "../../text/times.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson, printNote } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  options: { json: jsonOption },
  examples: ["rdma-chat admin blocks"],
  async run({ options, daemon }) {
    const client = await connect(daemon);
    const { blocks } = await withDaemonTimeout(client.call("admin.blocks", {}));
    if (options.json) return blocks.forEach(printJson);
    if (blocks.length === 0) return printNote("Nobody is blocked.");
    printTable(
      ["USER", "BY", "SINCE", "UNTIL"],
      blocks.map(({ user, by, time, until }) => [user, by, formatTime(time), until && formatTime(until)]),
    );
  },
});
