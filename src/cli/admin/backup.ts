import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { escapeControls } from "../../text/display.js";
import { formatBytes } from "../../text/units.js";
import { defineCommand } from "../shared/command.js";
import { rejectEmpty } from "../shared/option-values.js";
import { drained, print, printJson, stdoutIsTerminal, writeBytes } from "../shared/output.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { saveFile } from "../shared/save-file.js";

export default defineCommand({
  operands: "FILE",
  details:
    "The daemon keeps running. The backup holds direct messages, so only root and the daemon's user may take one, " +
    "and only you can read the file. If FILE is -, it goes to stdout. `rdma-chatd --restore FILE` restores it.",
  options: {
    force: { short: "f", help: "Overwrite an existing file." },
    json: { help: "Print the path and the size as JSON." },
  },
  examples: [
    "sudo rdma-chat admin backup gpu01.backup",
    "sudo rdma-chat admin backup - | zstd >gpu01.backup.zst",
  ],
  async run({ operands: [output = ""], options: { force = false, json }, daemon }) {
    const toStdout = output === "-" || output === "/dev/stdout";
    rejectEmpty("FILE", output);
    if (toStdout && json) throw usageError("- and --json both write to stdout. Choose one.");
    if (toStdout && stdoutIsTerminal())
      throw usageError("A backup is not text. Name a file, or pipe it to a program.");
    const client = await connect(daemon);
    if (toStdout) {
      for await (const chunk of client.backup()) {
        writeBytes(chunk);
        await drained();
      }
      return;
    }
    const bar = new ProgressBar();
    let size = 0;
    const bytes = client.backup((saved, total) => {
      size = total;
      bar.update("saving", saved, total);
    });
    const path = await saveFile(() => bytes, {
      name: "rdma-chat.backup",
      output,
      force,
      secret: true,
    }).finally(() => bar.clear());
    if (json) printJson({ path, size });
    else print(`Saved ${formatBytes(size)} to ${escapeControls(path)}.`);
  },
});
