import { connect } from "../../client/index.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";
import { formatTime } from "../shared/times.js";

export default defineCommand({
  options: { json: jsonOption },
  examples: ["rdma-chat rooms", "rdma-chat rooms --json | jq -r 'select(.unread > 0).name'"],
  async run({ options, daemon }) {
    const client = await connect(daemon);
    const { rooms } = await withDaemonTimeout(client.call("rooms", {}));
    if (options.json) return rooms.forEach(printJson);
    printTable(
      ["ROOM", "MESSAGES", "UNREAD", "MENTIONS", "LAST"],
      rooms.map(({ name, messages, unread, mentions, lastTime }) => [
        name,
        messages,
        { text: `${unread}`, style: unread > 0 ? "bold" : undefined },
        { text: `${mentions}`, style: mentions > 0 ? "yellow" : undefined },
        lastTime && formatTime(lastTime),
      ]),
    );
  },
});
