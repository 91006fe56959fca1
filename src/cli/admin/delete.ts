import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { parseTime } from "../../text/times.js";
import { defineCommand, type Invocation, jsonOption } from "../shared/command.js";
import { canAsk, confirm } from "../shared/confirm.js";
import { rejectEmpty } from "../shared/option-values.js";
import { continueIfStdoutCloses, print, printJson, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const options = {
  from: { value: "SENDER", help: "Erase the room messages of alice, alice@node1 or everyone on node1:." },
  via: { value: "CLUSTER", help: "Take the sender to be in this bridged cluster." },
  to: { value: "ROOM", help: "Erase only in this room." },
  since: { value: "T", help: "Erase only messages sent since then, such as 2h or 14:30." },
  until: { value: "T", help: "Erase only messages sent until then." },
  yes: { short: "y", help: "Do not ask before erasing in bulk." },
  json: jsonOption,
} as const;

type Request = Invocation<typeof options>;

const counted = (count: number) => `${count} ${count === 1 ? "message" : "messages"}`;

const noMatch =
  "No room message matches. Check the names with `admin usage`. Write a node as NODE:, and add --via CLUSTER for a sender in a bridged cluster.";

async function deleteByIds({ operands: ids, options, daemon }: Request): Promise<void> {
  const filter = (["from", "via", "to", "since", "until"] as const).find(
    (name) => options[name] !== undefined,
  );
  if (filter) throw usageError(`Ids and --${filter} do not go together. Choose one.`);
  if (ids.length > limits.adminIds) throw usageError(`Give at most ${limits.adminIds} ids at a time.`);
  const printDeleted = (deleted: unknown) => {
    if (options.json && Array.isArray(deleted)) for (const id of deleted) printJson({ id, deleted: true });
  };
  const client = await connect(daemon);
  try {
    printDeleted((await withDaemonTimeout(client.call("admin.delete", { ids }))).deleted);
  } catch (error) {
    if (error instanceof ChatError) printDeleted(error.data.deleted);
    throw error;
  }
}

/** These calls have no timeout, because they take longer the more the store holds. */
async function deleteInBulk({ options, daemon }: Request): Promise<number> {
  const { from, via, to, json } = options;
  if (from === undefined) throw usageError("admin delete needs the ids of messages, or --from SENDER.");
  for (const [flag, text] of Object.entries({ from, via, to })) rejectEmpty(`--${flag}`, text);
  const criteria = {
    from,
    via,
    to,
    since: parseTime("--since", options.since),
    until: parseTime("--until", options.until),
  };
  const client = await connect(daemon);
  let through: string | undefined;
  if (!options.yes) {
    const { count, cursor } = await client.call("admin.deleteFrom", { ...criteria, dryRun: true });
    if (!canAsk()) {
      if (count === 0 && !json) warn(noMatch);
      if (json) printJson({ count, deleted: false });
      else print(`${counted(count)} would be erased.`);
      throw usageError("Nothing was erased. Add --yes to erase in bulk without a terminal.");
    }
    if (
      count > 0 &&
      !(await confirm(`Erase ${counted(count)} from ${from} on every node? This cannot be undone.`))
    ) {
      warn("Nothing was erased.");
      return 1;
    }
    through = cursor;
  }
  const { count } = await client.call("admin.deleteFrom", { ...criteria, through });
  if (json) printJson({ count, deleted: true });
  else print(`Erased ${counted(count)}.`);
  if (count === 0 && !json) warn(noMatch);
  return 0;
}

export default defineCommand({
  operands: "[ID...]",
  details:
    "The messages, their edits and their files are erased on every node, and readers see who erased them. " +
    "An id may be that of any message. For a message to one node, run this at either end. " +
    "--from erases in bulk, and only in rooms. It asks first, and without a terminal it needs --yes.",
  options,
  examples: [
    "rdma-chat admin delete 7k2m9x4qfw3a-1c",
    "rdma-chat admin delete --from alice@gpu07 --to ops --since 2h",
  ],
  run(invocation) {
    continueIfStdoutCloses();
    return invocation.operands.length > 0 ? deleteByIds(invocation) : deleteInBulk(invocation);
  },
});
