import { connect, type Scheduled } from "../../client/index.js";
import { firstLine } from "../../text/excerpt.js";
import { formatTime } from "../../text/times.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { rejectEmpty } from "../shared/option-values.js";
import { printJson, printNote, warn } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const shownBytes = 60;

export default defineCommand({
  details:
    "`send --at` and `send --in` leave a message on the node where you run them, so look for it there.",
  options: { cancel: { value: "ID", help: "Cancel this message." }, json: jsonOption },
  examples: ["rdma-chat scheduled", "rdma-chat scheduled --cancel k3v9d2m7q1xa"],
  async run({ options: { cancel, json }, daemon }) {
    rejectEmpty("--cancel", cancel);
    const client = await connect(daemon);
    if (cancel !== undefined) {
      const cancelled = await withDaemonTimeout(client.call("scheduled.cancel", { id: cancel }));
      return json ? printJson(cancelled) : undefined;
    }
    const messages: Scheduled[] = [];
    for (let more = true; more; ) {
      const page = await withDaemonTimeout(client.call("scheduled", { skip: messages.length }));
      messages.push(...page.messages);
      more = page.more;
    }
    if (json) return messages.forEach(printJson);
    if (messages.length === 0) return printNote("You have no scheduled messages on this node.");
    printTable(
      ["ID", "AT", "TO", "TEXT"],
      messages.map(({ id, at, to, text }) => [id, formatTime(at), to, firstLine(text, shownBytes)]),
    );
    const refused = messages.find(({ error }) => error);
    if (refused) warn(`${refused.id} is due, and the daemon keeps trying to send it. ${refused.error}`);
  },
});
