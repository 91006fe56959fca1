import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { defineCommand } from "../shared/command.js";
import { print, printJson, printNote } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "ROOM [TEXT...]",
  details:
    "With no text, it prints the topic. Anyone can set a room's topic. A group, such as @%team, has one that only its members can read and set.",
  options: {
    clear: { help: "Remove the topic." },
    json: { help: "Print the topic, who set it and when, as JSON." },
  },
  examples: ["rdma-chat topic ops", "rdma-chat topic ops 'Rack 4 is overheating. maya is on it.'"],
  async run({ operands: [to = "", ...words], options, daemon }) {
    if (options.clear && words.length > 0)
      throw usageError("--clear removes the topic, so it takes no text.");
    const text = options.clear || words.length > 0 ? words.join(" ").replace(/^-$/, "") : undefined;
    if (text && text.length > limits.topicLength)
      throw usageError(`A topic may have at most ${limits.topicLength} characters.`);
    const client = await connect(daemon);
    const found = await withDaemonTimeout(client.call("topic", { to, text }));
    if (options.json) printJson(found);
    else if (text !== undefined) return;
    else if (found.topic === null) printNote(`${found.to} has no topic.`);
    else print(escapeControls(found.topic));
  },
});
