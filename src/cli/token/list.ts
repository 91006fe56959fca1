import { connect, type TokenInfo } from "../../client/index.js";
import { formatDuration } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { type Cell, printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

function rowOf({ id, user, expires, sendOnly, to, label }: TokenInfo): Cell[] {
  const left = formatDuration(Math.max(0, Date.parse(expires) - Date.now()));
  return [id, user, sendOnly ? "send" : "send,read", to?.join(",") ?? "any", left, label];
}

export default defineCommand({
  details: "It lists your own tokens, oldest first. For an administrator, it lists everyone's.",
  options: { user: { value: "USER", help: "List only this user's tokens." }, json: jsonOption },
  examples: ["rdma-chat token list", "rdma-chat token list --user alice"],
  async run({ options: { user, json }, daemon }) {
    const client = await connect(daemon);
    const tokens: TokenInfo[] = [];
    for (let more = true; more; ) {
      const page = await withDaemonTimeout(client.call("token.list", { user, after: tokens.at(-1)?.id }));
      tokens.push(...page.tokens);
      more = page.more;
    }
    tokens.sort((a, b) => Date.parse(a.created) - Date.parse(b.created));
    if (json) tokens.forEach(printJson);
    else printTable(["ID", "USER", "MAY", "TARGETS", "EXPIRES IN", "LABEL"], tokens.map(rowOf));
  },
});
