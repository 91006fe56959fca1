import { readHistory } from "../../client/history.js";
import { connect, type Params } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { defineCommand } from "../shared/command.js";
import { parseInteger, rejectCombination } from "../shared/option-values.js";
import { drained } from "../shared/output.js";
import { warnAboutTargetTypos } from "../shared/target-typos.js";
import { withDaemonTimeout } from "../shared/timeouts.js";
import { parseTime } from "../shared/times.js";
import { printMessage, transcriptOptions } from "../shared/transcript.js";

const defaultCount = 50;
/** The first search may have to index a long backlog. */
const pageTimeoutMs = 300_000;

export default defineCommand({
  operands: "[TARGET]",
  details:
    "Messages are printed oldest first, in the order that all nodes share. An edited message shows its latest text.",
  options: {
    last: { short: "n", value: "N", help: `Show the last N messages (default: ${defaultCount}).` },
    all: { help: "Show every stored message." },
    since: {
      value: "T",
      help: "Show all messages since this time, such as 2h, 14:30, yesterday or 2026-12-25.",
    },
    until: { value: "T", help: "Show only messages up to this time." },
    search: { value: "WORDS", help: "Show only messages that contain all of these words." },
    ...transcriptOptions,
  },
  examples: [
    "rdma-chat history ops",
    "rdma-chat history --since yesterday --search 'link down'",
    "rdma-chat history ops --all --json > ops.jsonl",
  ],
  async run({ operands: [to], options, daemon }) {
    rejectCombination(options, "last", "all");
    const { search } = options;
    if (search?.trim() === "") throw usageError("--search needs at least one word.");
    const [since, until] = [parseTime("--since", options.since), parseTime("--until", options.until)];
    if (since && until && since > until)
      throw usageError("--since is later than --until, so nothing could match.");
    const everything = options.last === undefined && (options.all || since);
    let remaining = everything
      ? Number.POSITIVE_INFINITY
      : parseInteger("-n", options.last ?? `${defaultCount}`);
    let start: Params<"history"> = everything ? { oldest: true } : { last: remaining };
    // Whoever asks for JSON, ids or everything gets a line for each message.
    const fold = options.json || options.ids || options.all ? undefined : true;
    const client = await connect(daemon);
    while (remaining > 0) {
      const limit = Math.min(remaining, limits.pageMessages);
      const params = { to, since, until, search, fold, limit, ...start };
      const page = await withDaemonTimeout(readHistory(client, params), pageTimeoutMs);
      if (to && !start.after && page.messages.length === 0) await warnAboutTargetTypos(client, [to]);
      for (const message of page.messages) printMessage(message, options);
      remaining = page.more ? remaining - page.messages.length : 0;
      start = { after: page.messages.at(-1)?.id };
      await drained();
    }
  },
});
