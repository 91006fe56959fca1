import { type Client, connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { idOfToken } from "../../protocol/model/token.js";
import { quoted } from "../../text/display.js";
import { defineCommand } from "../shared/command.js";
import { canAsk, confirm } from "../shared/confirm.js";
import { print, printJson, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

/** An administrator may mean only their own tokens, as anyone else would, and a revocation cannot be undone. */
async function confirmEveryones(client: Client): Promise<boolean> {
  const [{ user }, { tokens, more }] = await withDaemonTimeout(
    Promise.all([client.call("status", {}), client.call("token.list", {})]),
  );
  if (!more && tokens.every((token) => token.user === user)) return true;
  return confirm(
    `Revoke everyone's tokens, ${more ? "over " : ""}${tokens.length} in all? For only your own, say no and add --user ${user}.`,
  );
}

export default defineCommand({
  operands: "[TOKEN-ID]",
  details:
    "The token's open connections end, and it never works again. You can give the whole token instead of " +
    "its id. An administrator can revoke anyone's.",
  options: {
    all: { help: "Revoke all of your tokens. For an administrator, revoke everyone's." },
    user: { value: "USER", help: "Revoke only this user's tokens." },
    json: { help: "Print one JSON object for each token." },
  },
  examples: ["rdma-chat token revoke 3v9k2m7q1x4b", "rdma-chat token revoke --all --user alice"],
  async run({ operands: [given], options: { all = false, user, json }, daemon }) {
    if (all === (given !== undefined)) throw usageError("token revoke takes either a token's ID or --all.");
    const id = given && (idOfToken(given) ?? given);
    const client = await connect(daemon);
    if (all && user === undefined && canAsk() && !(await confirmEveryones(client))) {
      warn("Nothing was revoked.");
      return 1;
    }
    const { revoked } = await withDaemonTimeout(client.call("token.revoke", { id, all, user }));
    if (json) for (const each of revoked) printJson({ id: each, revoked: true });
    else print(all ? `Revoked ${revoked.length} token${revoked.length === 1 ? "" : "s"}.` : `Revoked ${id}.`);
    if (revoked.length === 0 && user !== undefined)
      warn(`This node knows no token of ${quoted(user)}. Check the spelling with \`rdma-chat token list\`.`);
    return 0;
  },
});
