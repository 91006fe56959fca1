import { connect, type DownloadProgress } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { escapeControls, quoted } from "../../text/display.js";
import { parseDurationMs } from "../../text/units.js";
import { defineCommand } from "../shared/command.js";
import { rejectEmpty } from "../shared/option-values.js";
import { drained, print, printJson, stdoutIsTerminal, writeBytes } from "../shared/output.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { saveFile } from "../shared/save-file.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

function labelOf({ phase, source }: DownloadProgress): string {
  if (phase === "read") return "saving";
  return source ? `from ${escapeControls(source)}` : "waiting for a node that has it";
}

export default defineCommand({
  operands: "ID",
  details: "The file is verified with SHA-256 and saved in the current folder. The command prints its path.",
  options: {
    output: { short: "o", value: "PATH", help: "Save to this file or folder, or to stdout if PATH is -." },
    force: { short: "f", help: "Overwrite an existing file." },
    timeout: { value: "T", help: "Exit 4 if no data arrives for this long (default: 30s)." },
    json: { help: "Print the path, name, size and SHA-256 as JSON." },
  },
  examples: ["rdma-chat get 7k2m9x4qfw3a-1c", "rdma-chat get 7k2m9x4qfw3a-1c -o - | tar xz"],
  async run({ operands: [id = ""], options: { output, force = false, timeout, json }, daemon }) {
    const timeoutMs = timeout === undefined ? undefined : parseDurationMs(timeout);
    const toStdout = output === "-" || output === "/dev/stdout";
    rejectEmpty("-o", output);
    if (toStdout && json) throw usageError("-o - and --json both write to stdout. Choose one.");
    if (toStdout && stdoutIsTerminal() && !force) {
      throw usageError(
        "The file could contain anything, and stdout is a terminal. Pipe it to less, or add --force.",
      );
    }
    const client = await connect(daemon);
    const { file, deleted } = await withDaemonTimeout(client.call("message", { id }));
    if (!file)
      throw new ChatError("not_found", `Message ${quoted(id)} ${deleted ? "was deleted" : "has no file"}.`);
    const bar = new ProgressBar();
    const onProgress = (progress: DownloadProgress) =>
      bar.update(labelOf(progress), progress.bytes, progress.size);
    if (toStdout) {
      // The reader of the pipe may be drawing on the terminal, so show no progress bar.
      for await (const chunk of client.download(id, { timeoutMs })) {
        writeBytes(chunk);
        await drained();
      }
      return;
    }
    const path = await saveFile(
      ({ isAtomic }) => client.download(id, { timeoutMs, onProgress, unverified: isAtomic }),
      { name: file.name, output, force },
    ).finally(() => bar.clear());
    if (json) printJson({ id, path, ...file });
    else print(escapeControls(path));
  },
});
