import { readHistory } from "../../client/history.js";
import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { parseTime } from "../../text/times.js";
import { defineCommand } from "../shared/command.js";
import { createFilter, daemonFilterOf, filterOptions } from "../shared/message-filter.js";
import { parseInteger, rejectCombination } from "../shared/option-values.js";
import { defaultCount, lastMessages } from "../shared/pages.js";
import { warnAboutTargetTypos } from "../shared/target-typos.js";
import { printMessage, transcriptOptions } from "../shared/transcript.js";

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
    in: { value: "TARGET", help: "Show only this conversation, as the operand TARGET does." },
    ...filterOptions,
    ...transcriptOptions,
  },
  examples: [
    "rdma-chat history ops",
    "rdma-chat history --since yesterday --search 'link down'",
    "rdma-chat history ops --level warn --from gpu07: --since 2h",
    "rdma-chat history ops --all --json > ops.jsonl",
  ],
  async run({ operands: [operand], options, daemon }) {
    if (operand !== undefined && options.in !== undefined)
      throw usageError("Give the conversation once, either as TARGET or with --in.");
    const to = operand ?? options.in;
    rejectCombination(options, "last", "all");
    const { search } = options;
    if (search?.trim() === "") throw usageError("--search needs at least one word.");
    const [since, until] = [parseTime("--since", options.since), parseTime("--until", options.until)];
    if (since && until && since > until)
      throw usageError("--since is later than --until, so nothing could match.");
    const everything = options.last === undefined && (options.all || since);
    const count = everything
      ? Number.POSITIVE_INFINITY
      : parseInteger("-n", options.last ?? `${defaultCount}`);
    const filter = createFilter(options);
    // The daemon runs nobody's regular expression, and knows a cluster only together with a sender.
    const matches = (options.match ?? options.via) === undefined ? undefined : filter;
    // Whoever asks for JSON, ids or everything gets a line for each message.
    const fold = options.json || options.ids || options.all || matches ? undefined : true;
    const params = { to, since, until, search, fold, ...daemonFilterOf(options) };
    const client = await connect(daemon);
    let printed = 0;
    for await (const message of lastMessages(
      (paging) => readHistory(client, { ...params, ...paging }),
      count,
      matches,
    )) {
      printMessage(message, options);
      printed++;
    }
    if (to && count > 0 && printed === 0) await warnAboutTargetTypos(client, [to]);
  },
});
