import { connect } from "../../client/index.js";
import { defineCommand } from "../shared/command.js";
import { printJson } from "../shared/output.js";
import { answered } from "../shared/timeouts.js";

export default defineCommand({
  operands: "ID",
  details: "Its revisions and its file go too, on every node. `rdma-chat history --ids` shows ids.",
  options: { json: { help: "print the deletion" } },
  examples: ["rdma-chat delete 7k2m9x4qfw3a-1c"],
  async run({ operands: [id = ""], options, socket }) {
    const client = await connect({ socket });
    const deletion = await answered(client.call("delete", { id }));
    if (options.json) printJson(deletion);
  },
});
