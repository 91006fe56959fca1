import { connect } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import { atMostOne, parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { makeFilter } from "../shared/message-filter.js";
import { drained, warn } from "../shared/output.js";
import { exitWithReader } from "../shared/reader.js";
import { pointOutSlips } from "../shared/target-typos.js";
import { within } from "../shared/timeouts.js";
import { parseInstant } from "../shared/times.js";
import { printMessage, transcriptOptions } from "../shared/transcript.js";

function tellConnection(up: boolean): void {
  if (process.stderr.isTTY) warn(up ? "The daemon is back." : "The daemon went away. Waiting for it.");
}

export default defineCommand({
  operands: "[TARGET...]",
  details:
    "With no target, all that you may read. It goes on across daemon restarts, with no gap and no repeat.",
  options: {
    last: { short: "n", value: "N", help: "start N messages back" },
    since: { value: "T", help: "start at this time: 2h, 14:30, yesterday, 2026-12-25" },
    after: { value: "CURSOR", help: "start after this cursor of this node" },
    all: { help: "start with everything stored" },
    match: { value: "REGEX", help: "only text that matches" },
    "ignore-case": { short: "i", help: "match in any letter case" },
    from: { value: "SENDER", repeats: true, help: "only from alice, alice@node1 or node1: (repeatable)" },
    via: { value: "CLUSTER", help: "only what a bridge brought from this cluster" },
    count: { short: "c", value: "N", help: "exit 0 after N messages" },
    timeout: { value: "T", help: "exit 4 after this long in total" },
    ...transcriptOptions,
  },
  habits: { words: ["-f", "-F", "--follow"], hint: "It always follows." },
  examples: [
    "rdma-chat tail ops -n 10",
    "rdma-chat tail job-42 --all --match '^go$' --count 1 --timeout 1h",
    "rdma-chat tail --json | jq -r .text",
  ],
  async run({ operands, options, socket }) {
    atMostOne(options, "last", "since", "after", "all");
    if (options.after === "") throw usageError("--after is empty. Is a shell variable unset?");
    const wanted = makeFilter(options);
    const count = options.count === undefined ? undefined : parseWhole("--count", options.count, 1);
    const timeoutMs = options.timeout === undefined ? undefined : parseDurationMs(options.timeout);
    const start = {
      last: options.last === undefined ? undefined : parseWhole("-n", options.last),
      since: parseInstant("--since", options.since),
      after: options.after,
      oldest: options.all,
    };
    const client = await connect({ socket });
    exitWithReader();
    void pointOutSlips(client, operands);
    let printed = 0;
    const follow = async () => {
      const to = operands.length > 0 ? operands : undefined;
      for await (const message of await client.subscribe({ to, ...start, onConnection: tellConnection })) {
        if (!wanted(message)) continue;
        printMessage(message, options);
        if (++printed === count) return;
        await drained();
      }
    };
    const following = follow();
    if (timeoutMs === undefined) return following;
    const timedOut = () => {
      client.close();
      const seen = count ? `, with ${printed} of ${count} messages` : "";
      return new ChatError("timeout", `Timed out after ${formatDuration(timeoutMs)}${seen}.`);
    };
    return within(timeoutMs, following, timedOut);
  },
});
