import { serversToTry } from "../../client/dial.js";
import { type ConnectOptions, connect, type Level } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError, messageOf } from "../../errors.js";
import { parseTarget } from "../../protocol/model/names.js";
import { hideTokens, quoted } from "../../text/display.js";
import { formatDuration } from "../../text/units.js";
import { checkHeartbeatTarget, parseWithinMs } from "../job/heartbeat.js";
import { type WatchSettings, watchJob } from "../job/watchers.js";
import { Capture } from "../run/capture.js";
import { type ChildResult, inForeground, inheritedDescriptors, runChild } from "../run/child.js";
import { defineCommand } from "../shared/command.js";
import { parseInteger, parseTimerMs } from "../shared/option-values.js";
import { warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const peerWaitMs = 5000;
const maxShownLength = 200;

function formatCommandLine(words: string[]): string {
  const line = words
    .map(hideTokens)
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
  const characters = Array.from(line.replace(/\s+/g, " "));
  return characters.length > maxShownLength
    ? `${characters.slice(0, maxShownLength).join("")}…`
    : characters.join("");
}

function formatOutcome({ status, signal, failure }: ChildResult, tookMs: number): string {
  if (failure) return `could not start (exit ${status}, ${failure})`;
  if (signal) return `killed by ${signal} (exit ${status}) after ${formatDuration(tookMs)}`;
  return `${status === 0 ? "done" : "failed"} (exit ${status}) after ${formatDuration(tookMs)}`;
}

/** Reads the token before the command starts, so that a mistake shows at once and not after hours of work. */
async function withToken(daemon: ConnectOptions): Promise<ConnectOptions> {
  const server = serversToTry(daemon);
  if (server === null) return daemon;
  (await import("../../client/servers.js")).parseServers(server);
  return { server, token: await (await import("../../client/token.js")).findToken(daemon) };
}

/** Leaves out the descriptor that was opened only to give `run` its token, as with `--token-file <(...)`. */
function descriptorsForCommand({ tokenFile = "" }: ConnectOptions): (number | "ignore")[] {
  const tokenDescriptor = Number(/^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(tokenFile)?.[1]);
  return inheritedDescriptors().map((fd) => (fd === tokenDescriptor ? "ignore" : fd));
}

/** A server outlives the job, so there is no need to wait for another node. */
async function notifyServer(daemon: ConnectOptions, to: string, text: string, level: Level): Promise<void> {
  const { warning } = await (await connect(daemon)).send(to, text, { level });
  if (warning) warn(warning);
}

async function notify(daemon: ConnectOptions, to: string, text: string, level: Level): Promise<void> {
  const client = await connect(daemon);
  const [{ id, to: storedTo, warning }, { security }] = await Promise.all([
    client.send(to, text, { level }),
    client.call("status", {}),
  ]);
  if (warning) warn(warning);
  if (security === "local") return;
  try {
    await client.call("wait", { id, for: "node" in parseTarget(storedTo) ? true : 1, timeoutMs: peerWaitMs });
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    warn("No other node has the message yet. It stays queued on this one.");
  }
}

function parseWatchSettings(
  to: string,
  {
    progress,
    heartbeat,
    "silent-for": silentFor,
  }: { progress?: true; heartbeat?: string; "silent-for"?: string },
): WatchSettings {
  if (heartbeat !== undefined) checkHeartbeatTarget(to);
  return {
    progress: progress === true,
    silentMs: silentFor === undefined ? undefined : parseTimerMs("--silent-for", silentFor, 100),
    heartbeatMs: heartbeat === undefined ? undefined : parseWithinMs("--heartbeat", heartbeat),
  };
}

export default defineCommand({
  operands: "TARGET -- COMMAND...",
  details:
    "The command's input, output, signals and exit status pass through unchanged. When it ends, run sends " +
    "a message and waits up to 5 seconds for another node to store it. A failure to send never changes " +
    "the exit status.",
  options: {
    tail: { value: "N", help: "Include the last N lines of the command's output." },
    progress: { help: "Keep one message showing the command's newest line or progress bar." },
    "silent-for": { value: "T", help: "Send a warning when the command has printed nothing for this long." },
    heartbeat: {
      value: "T",
      help: "Have other nodes report it if this job or its node vanishes for this long.",
    },
    label: { value: "TEXT", help: "Show this text instead of the command line." },
  },
  examples: [
    "rdma-chat run @alice -- make -j8",
    "rdma-chat run --tail 20 --label training ops -- python train.py",
    "rdma-chat run --progress --silent-for 30m --heartbeat 5m @alice -- python -u train.py",
  ],
  async run({ operands: [to = "", ...words], operandsBeforeDashes, options, daemon }) {
    if (operandsBeforeDashes !== 1)
      throw usageError("Write one target, then --, then the command: rdma-chat run ops -- make");
    parseTarget(to);
    const lines = parseInteger("--tail", options.tail ?? "0", 0, 10_000);
    const settings = parseWatchSettings(to, options);
    const descriptors = descriptorsForCommand(daemon);
    const ready = await withToken(daemon).catch((error) => {
      warn(`The command will run, but no message will be sent. ${messageOf(error)}`);
      return null;
    });
    const command = hideTokens(options.label || formatCommandLine(words));
    const job = process.env.SLURM_JOB_ID ? ` [job ${process.env.SLURM_JOB_ID}]` : "";
    const watchers = ready ? watchJob(ready, to, [command, job], settings) : undefined;
    const watchesOutput = settings.progress || settings.silentMs !== undefined;
    const capture =
      lines > 0 || watchesOutput ? new Capture(lines, watchers?.onOutput, watchesOutput) : undefined;
    const startedAt = performance.now();
    const result = await runChild(words, descriptors, capture);
    const headline = `${formatOutcome(result, performance.now() - startedAt)}: ${command}${job}`;
    if (result.failure) warn(`Cannot run ${quoted(words[0] ?? "")}: ${result.failure}.`);
    const text = hideTokens([headline, ...((await capture?.finish()) ?? [])].join("\n"));
    const level = result.status === 0 ? "info" : "error";
    await watchers?.finish();
    if (ready) {
      const sending = ready.server
        ? withDaemonTimeout(notifyServer(ready, to, text, level))
        : withDaemonTimeout(notify(ready, to, text, level), peerWaitMs + 2000);
      await sending.catch((error) => warn(`The notification failed. ${messageOf(error)}`));
    }
    await capture?.flushed();
    // A shell stops its loop on Ctrl-C only if the command was killed by SIGINT, so die the same way.
    if (result.signal === "SIGINT" && inForeground())
      process.removeAllListeners("SIGINT").kill(process.pid, "SIGINT");
    return result.status;
  },
});
