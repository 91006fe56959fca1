import { connect } from "../../client/index.js";
import { limits } from "../../limits.js";
import { parseTime } from "../../text/times.js";
import { defineCommand } from "../shared/command.js";
import { parseInteger, rejectCombination } from "../shared/option-values.js";
import { flushed, printNote, warn } from "../shared/output.js";
import { defaultCount, lastMessages } from "../shared/pages.js";
import { withDaemonTimeout } from "../shared/timeouts.js";
import { printMessage, transcriptOptions } from "../shared/transcript.js";

export default defineCommand({
  details:
    "A mention is a message that has your name or one of your highlight words, or that answers you. They come from every conversation, oldest first.",
  options: {
    unread: { help: "Show all those that you have not read, on any node." },
    last: { short: "n", value: "N", help: `Show the last N (default: ${defaultCount}).` },
    all: { help: "Show every stored mention." },
    since: { value: "T", help: "Show all since this time, such as 2h, 14:30, yesterday or 2026-12-25." },
    "mark-read": { help: "Mark the mentions that are shown as read." },
    ...transcriptOptions,
  },
  examples: ["rdma-chat mentions --unread", "rdma-chat mentions --since yesterday --ids"],
  async run({ options, daemon }) {
    rejectCombination(options, "last", "all");
    const { unread } = options;
    const since = parseTime("--since", options.since);
    const everything = options.last === undefined && (options.all || since || unread);
    const count = everything
      ? Number.POSITIVE_INFINITY
      : parseInteger("-n", options.last ?? `${defaultCount}`);
    const client = await connect(daemon);
    const unreadIds: string[] = [];
    let printed = 0;
    for await (const message of lastMessages(
      (paging) => client.call("mentions", { unread, since, ...paging }),
      count,
    )) {
      printMessage(message, options);
      printed++;
      if (message.unread && options["mark-read"]) unreadIds.push(message.id);
    }
    if (printed === 0) printNote(unread ? "You have no unread mentions." : "There are no mentions.");
    if (unreadIds.length === 0) return;
    await flushed();
    await withDaemonTimeout(client.call("mentions.read", { ids: unreadIds.slice(-limits.seenMentions) }));
    if (unreadIds.length > limits.seenMentions)
      warn(`Only the last ${limits.seenMentions} were marked. Read their conversations to clear the rest.`);
  },
});
