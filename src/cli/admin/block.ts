import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { escapeControls, quoted } from "../../text/display.js";
import { formatTime } from "../../text/times.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import { defineCommand } from "../shared/command.js";
import { print, printJson, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

function parseLength(text: string): number {
  const ms = parseDurationMs(text);
  if (ms >= 1 && ms <= limits.blockMs) return ms;
  throw usageError(
    `--for takes a duration from 1ms to ${formatDuration(limits.blockMs)}, not ${quoted(text)}. Leave it out for a block with no end.`,
  );
}

export default defineCommand({
  operands: "USER",
  details:
    "The user cannot send, edit or upload, and their tokens are suspended. " +
    "On a node's own socket they can still read, and delete their own messages.",
  options: {
    for: { value: "T", help: "End the block after this long, such as 30m or 7d." },
    json: { help: "Print the block as JSON." },
  },
  examples: ["rdma-chat admin block alice --for 1h"],
  async run({ operands: [user = ""], options, daemon }) {
    const forMs = options.for === undefined ? undefined : parseLength(options.for);
    const client = await connect(daemon);
    const block = await withDaemonTimeout(client.call("admin.block", { user, forMs }));
    const end = block.until ? formatTime(block.until) : "an administrator unblocks them";
    if (options.json) printJson(block);
    else print(`${escapeControls(block.user)} is blocked until ${end}.`);
    if (block.warning) warn(block.warning);
  },
});
