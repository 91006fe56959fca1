import { connect } from "../../client/index.js";
import { defineCommand } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "ID",
  details:
    "The message, its edits and its file are erased on every node. To find a message's id, run `rdma-chat history --ids`.",
  options: { json: { help: "Print the deletion as JSON." } },
  examples: ["rdma-chat delete 7k2m9x4qfw3a-1c"],
  async run({ operands: [id = ""], options, daemon }) {
    const client = await connect(daemon);
    const deletion = await withDaemonTimeout(client.call("delete", { id }));
    if (options.json) printJson(deletion);
  },
});
