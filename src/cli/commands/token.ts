import { type Client, connect, type TokenInfo } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { parseTarget } from "../../protocol/model/names.js";
import { idOfToken } from "../../protocol/model/token.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import { defineCommand, jsonOption, type OptionValues } from "../shared/command.js";
import { print, printJson } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const options = {
  expires: { value: "T", help: "With create, end the token's life after this long (default: 30d)." },
  "send-only": { help: "With create, let the token only send, and edit what it sent." },
  to: { value: "TARGET", repeatable: true, help: "With create, limit sending and reading to this target." },
  label: { value: "TEXT", help: "With create, note what the token is for." },
  all: { help: "With revoke, revoke every token that list shows." },
  user: { value: "USER", help: "With list or revoke, take only this user's tokens." },
  json: jsonOption,
} as const;

type Options = OptionValues<typeof options>;
/** An action checks its arguments at once, and returns the work that needs the daemon. */
type Action = (given: Options, id: string | undefined) => (client: Client) => Promise<void>;

function parseLife(text: string): number {
  const lifeMs = parseDurationMs(text);
  if (lifeMs > 0 && lifeMs <= limits.tokenLifeMs) return lifeMs;
  throw usageError(`--expires takes a time above zero, and at most ${formatDuration(limits.tokenLifeMs)}.`);
}

const create: Action = ({ expires, "send-only": sendOnly, to, label, json }) => {
  const lifeMs = expires === undefined ? undefined : parseLife(expires);
  for (const target of to ?? []) parseTarget(target);
  if (to && to.length > limits.targetsPerToken)
    throw usageError(`A token can be limited to at most ${limits.targetsPerToken} targets.`);
  if (label && label.length > limits.tokenLabelLength)
    throw usageError(`--label takes at most ${limits.tokenLabelLength} characters.`);
  return async (client) => {
    const made = await withDaemonTimeout(client.call("token.create", { lifeMs, sendOnly, to, label }));
    if (json) printJson(made);
    else print(made.token);
  };
};

function rowOf({ id, user, expires, sendOnly, to, label }: TokenInfo): string[] {
  const left = formatDuration(Math.max(0, Date.parse(expires) - Date.now()));
  return [id, user, left, sendOnly ? "send" : "send, read", to?.join(" ") ?? "any", label ?? ""];
}

const list: Action =
  ({ user, json }) =>
  async (client) => {
    const tokens: TokenInfo[] = [];
    for (let more = true; more; ) {
      const page = await withDaemonTimeout(client.call("token.list", { user, after: tokens.at(-1)?.id }));
      tokens.push(...page.tokens);
      more = page.more;
    }
    tokens.sort((a, b) => Date.parse(a.created) - Date.parse(b.created));
    if (json) tokens.forEach(printJson);
    else printTable(["ID", "USER", "EXPIRES IN", "MAY", "TARGETS", "LABEL"], tokens.map(rowOf));
  };

const revoke: Action = ({ all = false, user, json }, given) => {
  if (all === (given !== undefined)) throw usageError("token revoke takes either a token's ID or --all.");
  const id = given && (idOfToken(given) ?? given);
  return async (client) => {
    const { revoked } = await withDaemonTimeout(client.call("token.revoke", { id, all, user }));
    if (json) for (const each of revoked) printJson({ id: each, revoked: true });
    else print(all ? `Revoked ${revoked.length} token${revoked.length === 1 ? "" : "s"}.` : `Revoked ${id}.`);
  };
};

const actions = {
  create: { action: create, takes: ["expires", "send-only", "to", "label"] },
  list: { action: list, takes: ["user"] },
  revoke: { action: revoke, takes: ["all", "user"] },
};

export default defineCommand({
  operands: "create|list|revoke [ID]",
  details:
    "A token lets a program act as you where there is no daemon. create prints it once, and it cannot be " +
    "shown again. list and revoke apply to your own tokens, and for an administrator to everyone's.",
  options,
  examples: [
    "rdma-chat token create --label laptop",
    "rdma-chat token create --send-only --to '#jobs' --expires 7d",
    "rdma-chat token list",
    "rdma-chat token revoke 3v9k2m7q1x4b",
    "rdma-chat token revoke --all --user alice",
  ],
  async run({ operands: [name, id], options: given, daemon }) {
    const { action, takes } = actions[name as keyof typeof actions];
    const stray = Object.keys(options).find((flag) => flag in given && ![...takes, "json"].includes(flag));
    if (stray) throw usageError(`token ${name} does not take --${stray}.`);
    if (id !== undefined && name !== "revoke") throw usageError(`token ${name} takes no ID.`);
    const work = action(given, id);
    await work(await connect(daemon));
  },
});
