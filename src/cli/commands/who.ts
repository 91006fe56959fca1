import { connect } from "../../client/index.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  details: "It lists the users who have the chat window, `tail` or another subscription open.",
  options: { json: jsonOption },
  examples: ["rdma-chat who"],
  async run({ options, daemon }) {
    const client = await connect(daemon);
    const { people } = await withDaemonTimeout(client.call("who", {}));
    if (options.json) return people.forEach(printJson);
    printTable(
      ["USER", "NODE"],
      people.map(({ user, node }) => [user, node]),
    );
  },
});
