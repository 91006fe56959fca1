import { connect } from "../../client/index.js";
import { limits } from "../../limits.js";
import type { UsageFigures } from "../../protocol/api/admin-results.js";
import type { Params } from "../../protocol/api/methods.js";
import { formatBytes } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseInteger } from "../shared/option-values.js";
import { print, printJson, printNote } from "../shared/output.js";
import { printTable } from "../shared/table.js";

const columns = ["MESSAGES", "SIZE", "FILES", "LAST MINUTE", "LAST HOUR"];

function cellsOf({ messages, bytes, fileBytes, lastMinute, lastHour }: UsageFigures) {
  return [messages, formatBytes(bytes), formatBytes(fileBytes), lastMinute, lastHour];
}

export default defineCommand({
  details:
    "It counts what this node stores, and the messages and edits that reached it in the last minute and hour. " +
    "Direct and group messages count only towards their sender.",
  options: {
    sort: { value: "bytes|messages|rate", help: "Put the highest of this first (default: bytes)." },
    top: { short: "n", value: "N", help: "Show only the first N users and N rooms (default: 1000)." },
    json: jsonOption,
  },
  examples: ["rdma-chat admin usage", "rdma-chat admin usage --sort rate -n 5"],
  async run({ options, daemon }) {
    const limit =
      options.top === undefined ? undefined : parseInteger("-n", options.top, 1, limits.adminRows);
    const sort = options.sort as Params<"admin.usage">["sort"];
    const client = await connect(daemon);
    const { users, rooms, more } = await client.call("admin.usage", { sort, limit });
    if (options.json) {
      for (const user of users) printJson({ type: "user", ...user });
      for (const room of rooms) printJson({ type: "room", ...room });
      return;
    }
    printTable(
      ["USER", ...columns],
      users.map((row) => [row.user, ...cellsOf(row)]),
    );
    print("");
    printTable(
      ["ROOM", ...columns],
      rooms.map((row) => [row.room, ...cellsOf(row)]),
    );
    if (more && limit === undefined) printNote("There are more rows. Use -n to see more of them.");
  },
});
