import { connect } from "../../client/index.js";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseListChange } from "../shared/list-change.js";
import { print, printJson, printNote } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "[add|remove] [WORD...]",
  details:
    "A message that has one of your highlight words counts as a mention, on every node. A word must match whole, in any letter case. Put a phrase in quotes.",
  options: { json: jsonOption },
  examples: [
    "rdma-chat highlight",
    "rdma-chat highlight add NCCL 'rack 4'",
    "rdma-chat highlight remove nccl",
  ],
  async run({ operands, options, daemon }) {
    const change = parseListChange(operands, "word", {
      items: limits.highlightWords,
      length: limits.highlightLength,
    });
    const client = await connect(daemon);
    const { words } = await withDaemonTimeout(client.call("highlight", change));
    if (options.json) return words.map((word) => ({ word })).forEach(printJson);
    if (operands.length > 0) return;
    for (const word of words) print(escapeControls(word));
    if (words.length === 0)
      printNote("You have no highlight words. Add one with `rdma-chat highlight add WORD`.");
  },
});
