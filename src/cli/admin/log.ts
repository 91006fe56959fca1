import { connect } from "../../client/index.js";
import { limits } from "../../limits.js";
import { formatTime } from "../../text/times.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseInteger } from "../shared/option-values.js";
import { printJson, printNote } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  details: `It covers every node, and keeps the newest ${limits.adminLogLines} actions of each. It holds no message's text.`,
  options: {
    last: { short: "n", value: "N", help: "Show only the newest N actions (default: 1000)." },
    json: jsonOption,
  },
  examples: ["rdma-chat admin log -n 20"],
  async run({ options, daemon }) {
    const limit =
      options.last === undefined ? undefined : parseInteger("-n", options.last, 1, limits.adminRows);
    const client = await connect(daemon);
    const { actions, more } = await withDaemonTimeout(client.call("admin.log", { limit }));
    if (options.json) return actions.forEach(printJson);
    if (actions.length === 0) return printNote("No administrator has done anything yet.");
    printTable(
      ["TIME", "WHO", "ACTION", "ERASED", "SUBJECT"],
      actions.map(({ time, user, node, action, count, subject }) => [
        formatTime(time),
        `${user}@${node}`,
        action,
        count ?? null,
        subject || null,
      ]),
    );
    if (more && limit === undefined) printNote("There are older actions. Use -n to see more of them.");
  },
});
