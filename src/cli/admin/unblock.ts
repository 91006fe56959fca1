import { connect } from "../../client/index.js";
import { escapeControls } from "../../text/display.js";
import { defineCommand } from "../shared/command.js";
import { print, printJson } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "USER",
  details: "Their tokens work again too. It is not an error if the user was not blocked.",
  options: { json: { help: "Print the result as JSON." } },
  examples: ["rdma-chat admin unblock alice"],
  async run({ operands: [user = ""], options, daemon }) {
    const client = await connect(daemon);
    const result = await withDaemonTimeout(client.call("admin.unblock", { user }));
    if (options.json) printJson(result);
    else print(`${escapeControls(result.user)} ${result.wasBlocked ? "can send again" : "was not blocked"}.`);
  },
});
