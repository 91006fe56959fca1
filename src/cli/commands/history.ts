import { connect, type Params } from "../../client/index.js";
import { limits } from "../../limits.js";
import { atMostOne, parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { drained } from "../shared/output.js";
import { pointOutSlips } from "../shared/target-typos.js";
import { answered } from "../shared/timeouts.js";
import { parseInstant } from "../shared/times.js";
import { printMessage, transcriptOptions } from "../shared/transcript.js";

const defaultCount = 50;
/** A first search may have a long backlog to index. */
const patienceMs = 300_000;

export default defineCommand({
  operands: "[TARGET]",
  details: "Oldest first, in the order that all nodes share. An edited message shows its newest text.",
  options: {
    last: { short: "n", value: "N", help: `the last N (default: ${defaultCount})` },
    all: { help: "everything stored" },
    since: { value: "T", help: "all from this time on: 2h, 14:30, yesterday, 2026-12-25" },
    until: { value: "T", help: "only up to this time" },
    search: { value: "WORDS", help: "only those with all of these words" },
    ...transcriptOptions,
  },
  examples: [
    "rdma-chat history ops",
    "rdma-chat history --since yesterday --search 'link down'",
    "rdma-chat history ops --all --json > ops.jsonl",
  ],
  async run({ operands: [to], options, socket }) {
    atMostOne(options, "last", "all");
    const { search } = options;
    if (search?.trim() === "") throw usageError("--search needs at least one word.");
    const [since, until] = [parseInstant("--since", options.since), parseInstant("--until", options.until)];
    if (since && until && since > until)
      throw usageError("--since is later than --until, so nothing could match.");
    const everything = options.last === undefined && (options.all || since);
    let left = everything ? Number.POSITIVE_INFINITY : parseWhole("-n", options.last ?? `${defaultCount}`);
    let start: Params<"history"> = everything ? { oldest: true } : { last: left };
    const client = await connect({ socket });
    while (left > 0) {
      const limit = Math.min(left, limits.pageMessages);
      const page = await answered(
        client.call("history", { to, since, until, search, limit, ...start }),
        patienceMs,
      );
      if (to && !start.after && page.messages.length === 0) await pointOutSlips(client, [to]);
      for (const message of page.messages) printMessage(message, options);
      left = page.more ? left - page.messages.length : 0;
      start = { after: page.messages.at(-1)?.id };
      await drained();
    }
  },
});
