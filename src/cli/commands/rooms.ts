import { connect } from "../../client/index.js";
import { formatTime } from "../../text/times.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  options: { json: jsonOption },
  examples: ["rdma-chat rooms", "rdma-chat rooms --json | jq -r 'select(.unread > 0).name'"],
  async run({ options, daemon }) {
    const client = await connect(daemon);
    const { rooms } = await withDaemonTimeout(client.call("rooms", {}));
    if (options.json) return rooms.forEach(printJson);
    const hasTopics = rooms.some(({ topic }) => topic);
    printTable(
      ["ROOM", "MESSAGES", "UNREAD", "MENTIONS", "LAST", ...(hasTopics ? ["TOPIC"] : [])],
      rooms.map(({ name, messages, unread, mentions, lastTime, topic = null }) => [
        name,
        messages,
        { text: `${unread}`, style: unread > 0 ? "bold" : undefined },
        { text: `${mentions}`, style: mentions > 0 ? "yellow" : undefined },
        lastTime && formatTime(lastTime),
        ...(hasTopics ? [topic] : []),
      ]),
    );
  },
});
