import { quoted } from "../../text/display.js";
import { defineCommand } from "../shared/command.js";
import { writeNewKey } from "../shared/key-file.js";
import { printNote } from "../shared/output.js";

export default defineCommand({
  operands: "FILE",
  details: "The file gets mode 0600, and an existing file is never overwritten. Copy the key to every node.",
  options: {},
  localOnly: "it uses no daemon",
  examples: ["sudo rdma-chat keygen /etc/rdma-chat/cluster.key", "rdma-chat keygen ~/cluster.key"],
  async run({ operands: [path = ""] }) {
    writeNewKey(path);
    printNote(`Created ${quoted(path)}. Copy it to every node, and keep it secret.`);
  },
});
