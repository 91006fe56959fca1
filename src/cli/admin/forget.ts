import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { expandHostlist } from "../../text/hostlist.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { print, printJson, warn } from "../shared/output.js";

export default defineCommand({
  operands: "NODE...",
  details:
    "Every node drops these nodes from its lists, and erases the messages that it had queued for them. " +
    "Their messages in rooms stay. Stop their daemons first, because a node that runs again is known again.",
  options: { json: jsonOption },
  examples: ["rdma-chat admin forget gpu07", "rdma-chat admin forget 'gpu[01-16]'"],
  async run({ operands, options, daemon }) {
    const names = operands.flatMap((list) => expandHostlist(list.replace(/:$/, "")));
    if (names.length === 0 || names.length > limits.adminIds)
      throw usageError(`Name from 1 to ${limits.adminIds} nodes at a time.`);
    const client = await connect(daemon);
    const { nodes } = await client.call("admin.forget", { nodes: names });
    for (const result of nodes) {
      const { node, dropped } = result;
      const queue =
        dropped > 0
          ? `, and erased ${dropped} ${dropped === 1 ? "message" : "messages"} that this node had queued for it`
          : "";
      if (options.json) printJson(result);
      else print(`Forgot ${node}${queue}.`);
    }
    const listed = nodes.filter(({ configured }) => configured).map(({ node }) => node);
    if (listed.length > 0) {
      warn(
        `The daemon's peer settings still name ${listed.join(", ")}, so it keeps dialling, and \`peers\` shows that. Edit the settings on each node that has them, and reload its daemon.`,
      );
    }
  },
});
