import { connect, type Level } from "../../client/index.js";
import { ChatError, messageOf } from "../../errors.js";
import { parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { formatDuration } from "../../text/units.js";
import { Capture } from "../run/capture.js";
import { type Ending, inForeground, inheritedDescriptors, runChild } from "../run/child.js";
import { parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { warn } from "../shared/output.js";
import { answered } from "../shared/timeouts.js";

const peerWaitMs = 5000;
const shownLength = 200;

function commandLine(words: string[]): string {
  const line = words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
  const characters = Array.from(line.replace(/\s+/g, " "));
  return characters.length > shownLength
    ? `${characters.slice(0, shownLength).join("")}…`
    : characters.join("");
}

function outcome({ status, signal, failure }: Ending, tookMs: number): string {
  if (failure) return `could not start (exit ${status}, ${failure})`;
  if (signal) return `killed by ${signal} (exit ${status}) after ${formatDuration(tookMs)}`;
  return `${status === 0 ? "done" : "failed"} (exit ${status}) after ${formatDuration(tookMs)}`;
}

async function notify(socket: string | undefined, to: string, text: string, level: Level): Promise<void> {
  const client = await connect({ socket });
  const [{ id }, { security }] = await Promise.all([
    client.send(to, text, { level }),
    client.call("status", {}),
  ]);
  if (security === "local") return;
  try {
    await client.call("wait", { id, for: "node" in parseTarget(to) ? true : 1, timeoutMs: peerWaitMs });
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    warn("No other node has the message yet. It stays queued on this one.");
  }
}

export default defineCommand({
  operands: "TARGET -- COMMAND...",
  details:
    "Stdio, signals and the exit status pass through. It then waits up to 5 s for another node\nto have the message. A failed notification never changes the status.",
  options: {
    tail: { value: "N", help: "add the last N lines of its output" },
    label: { value: "TEXT", help: "call it this, in place of its command line" },
  },
  examples: [
    "rdma-chat run @alice -- make -j8",
    "rdma-chat run --tail 20 --label training ops -- python train.py",
  ],
  async run({ operands: [to = "", ...words], dashesAt, options, socket }) {
    if (dashesAt !== 1)
      throw usageError("Write one target, then --, then the command: rdma-chat run ops -- make");
    parseTarget(to);
    const lines = parseWhole("--tail", options.tail ?? "0", 0, 10_000);
    const descriptors = inheritedDescriptors();
    const capture = lines > 0 ? new Capture() : undefined;
    const startedAt = performance.now();
    const ending = await runChild(words, descriptors, capture);
    const job = process.env.SLURM_JOB_ID ? ` [job ${process.env.SLURM_JOB_ID}]` : "";
    const headline = `${outcome(ending, performance.now() - startedAt)}: ${options.label || commandLine(words)}${job}`;
    if (ending.failure) warn(`Cannot run ${quoted(words[0] ?? "")}: ${ending.failure}.`);
    const text = [headline, ...((await capture?.finish(lines)) ?? [])].join("\n");
    await answered(notify(socket, to, text, ending.status === 0 ? "info" : "error"), peerWaitMs + 2000).catch(
      (error) => warn(`The notification failed. ${messageOf(error)}`),
    );
    await capture?.flushed();
    // A shell ends its loop on Ctrl-C only if the command died of it.
    if (ending.signal === "SIGINT" && inForeground())
      process.removeAllListeners("SIGINT").kill(process.pid, "SIGINT");
    return ending.status;
  },
});
