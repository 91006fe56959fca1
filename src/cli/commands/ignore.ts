import { connect } from "../../client/index.js";
import { limits } from "../../limits.js";
import { senderLength } from "../../protocol/model/senders.js";
import { escapeControls } from "../../text/display.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseListChange } from "../shared/list-change.js";
import { print, printJson, printNote } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "[add|remove] [SENDER...]",
  details:
    "The chat window hides the messages of an ignored sender, and they are neither unread nor mentions, on any node. `history` and `tail` still print them. A sender is alice, alice@node1, or node1: for everyone there.",
  options: { json: jsonOption },
  examples: [
    "rdma-chat ignore",
    "rdma-chat ignore add monitor@gpu07",
    "rdma-chat ignore remove monitor@gpu07",
  ],
  async run({ operands, options, daemon }) {
    const change = parseListChange(operands, "sender", {
      items: limits.ignoredSenders,
      length: senderLength,
    });
    const client = await connect(daemon);
    const { senders } = await withDaemonTimeout(client.call("ignore", change));
    if (options.json) return senders.map((sender) => ({ sender })).forEach(printJson);
    if (operands.length > 0) return;
    for (const sender of senders) print(escapeControls(sender));
    if (senders.length === 0) printNote("You are not ignoring anyone.");
  },
});
