import { connect, type DownloadProgress } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { escapeControls, quoted } from "../../text/display.js";
import { parseDurationMs } from "../../text/units.js";
import { usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { drained, onTerminal, print, printJson, writeBytes } from "../shared/output.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { save } from "../shared/save-file.js";
import { answered } from "../shared/timeouts.js";

function labelOf({ phase, source }: DownloadProgress): string {
  if (phase === "read") return "saving";
  return source ? `from ${escapeControls(source)}` : "waiting for a node that has it";
}

export default defineCommand({
  operands: "ID",
  details: "It is checked by SHA-256, saved in the current folder, and its path is printed.",
  options: {
    output: { short: "o", value: "PATH", help: "a file, a folder, or - for stdout" },
    force: { short: "f", help: "overwrite a file that exists" },
    timeout: { value: "T", help: "exit 4 if nothing comes for this long (default: 30s)" },
    json: { help: "print the path, name, size and SHA-256" },
  },
  examples: ["rdma-chat get 7k2m9x4qfw3a-1c", "rdma-chat get 7k2m9x4qfw3a-1c -o - | tar xz"],
  async run({ operands: [id = ""], options: { output, force = false, timeout, json }, socket }) {
    const timeoutMs = timeout === undefined ? undefined : parseDurationMs(timeout);
    const toStdout = output === "-" || output === "/dev/stdout";
    if (output === "") throw usageError("-o is empty. Is a shell variable unset?");
    if (toStdout && json) throw usageError("-o - and --json both want stdout: choose one.");
    if (toStdout && onTerminal() && !force) {
      throw usageError(
        "A file could hold anything, and stdout is a terminal. Pipe it to less, or add --force.",
      );
    }
    const client = await connect({ socket });
    const { file, deleted } = await answered(client.call("message", { id }));
    if (!file)
      throw new ChatError("not_found", `Message ${quoted(id)} ${deleted ? "was deleted" : "has no file"}.`);
    const bar = new ProgressBar();
    const onProgress = (progress: DownloadProgress) =>
      bar.update(labelOf(progress), progress.bytes, progress.size);
    if (toStdout) {
      // The reader of the pipe may be drawing on the terminal, so there is no bar.
      for await (const chunk of client.download(id, { timeoutMs })) {
        writeBytes(chunk);
        await drained();
      }
      return;
    }
    const bytes = client.download(id, { timeoutMs, onProgress });
    const path = await save(bytes, { name: file.name, output, force }).finally(() => bar.clear());
    if (json) printJson({ id, path, ...file });
    else print(escapeControls(path));
  },
});
