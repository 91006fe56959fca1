import { connect } from "../../client/index.js";
import { defineCommand } from "../shared/command.js";
import { printJson, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "ID EMOJI",
  details:
    "EMOJI is one emoji, or a short name such as :+1:, :eyes: or :white_check_mark:. To find a message's id, run `rdma-chat history --ids`.",
  options: {
    remove: { help: "Take your reaction back." },
    json: { help: "Print the message, with all of its reactions, as JSON." },
  },
  examples: ["rdma-chat react 7k2m9x4qfw3a-1c :eyes:", "rdma-chat react 7k2m9x4qfw3a-1c :eyes: --remove"],
  async run({ operands: [id = "", emoji = ""], options, daemon }) {
    const client = await connect(daemon);
    const message = await withDaemonTimeout(client.call("react", { id, emoji, remove: options.remove }));
    if (options.json) printJson(message);
    if (message.warning) warn(message.warning);
  },
});
