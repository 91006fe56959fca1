import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { parseTarget } from "../../protocol/model/names.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import { defineCommand } from "../shared/command.js";
import { print, printJson } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

function parseLife(text: string): number {
  const lifeMs = parseDurationMs(text);
  if (lifeMs > 0 && lifeMs <= limits.tokenLifeMs) return lifeMs;
  throw usageError(`--expires takes a time above zero, and at most ${formatDuration(limits.tokenLifeMs)}.`);
}

export default defineCommand({
  details: "No node stores the token, so it cannot be shown again. Keep it in a file that only you can read.",
  options: {
    expires: { value: "T", help: "End the token's life after this long (default: 30d)." },
    "send-only": { help: "Let the token only send, and edit what it sent." },
    to: { value: "TARGET", repeatable: true, help: "Limit sending and reading to this target." },
    label: { value: "TEXT", help: "Note what the token is for." },
    json: { help: "Print the token, its id and its limits as JSON." },
  },
  examples: [
    "rdma-chat token create --label laptop",
    "rdma-chat token create --send-only --to '#jobs' --to @alice --expires 7d",
  ],
  async run({ options: { expires, "send-only": sendOnly, to, label, json }, daemon }) {
    const lifeMs = expires === undefined ? undefined : parseLife(expires);
    for (const target of to ?? []) parseTarget(target);
    if (to && to.length > limits.targetsPerToken)
      throw usageError(`A token can be limited to at most ${limits.targetsPerToken} targets.`);
    if (label && label.length > limits.tokenLabelLength)
      throw usageError(`--label takes at most ${limits.tokenLabelLength} characters.`);
    const client = await connect(daemon);
    const made = await withDaemonTimeout(client.call("token.create", { lifeMs, sendOnly, to, label }));
    if (json) printJson(made);
    else print(made.token);
  },
});
