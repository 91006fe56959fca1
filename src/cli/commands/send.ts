import { type Client, type ConnectOptions, connect, type SendOptions } from "../../client/client.js";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { defaultWaitMs, limits, longestTimerMs } from "../../limits.js";
import type { WaitFor } from "../../protocol/api/methods.js";
import { fitsInMessage } from "../../protocol/model/entry.js";
import type { Level } from "../../protocol/model/message.js";
import { parseTarget } from "../../protocol/model/names.js";
import { parseDurationMs } from "../../text/units.js";
import { normalizeText, readText, tooLongError } from "../send/text.js";
import { defineCommand } from "../shared/command.js";
import { parseInteger, rejectCombination, rejectEmpty } from "../shared/option-values.js";
import { continueIfStdoutCloses, printJson, printNote, warn } from "../shared/output.js";
import { graceMs, withDaemonTimeout } from "../shared/timeouts.js";

async function parseWaitFor(text: string): Promise<WaitFor> {
  if (/^\d*$/.test(text)) return parseInteger("--wait-for", text, 1, limits.nodes);
  return (await import("../../text/hostlist.js")).expandHostlist(text);
}

function checkLength(flag: string, value: string | undefined, maxLength: number): void {
  rejectEmpty(flag, value);
  if (value && value.length > maxLength) throw usageError(`${flag} takes at most ${maxLength} characters.`);
}

/** Tells a person that the node they addressed is down. The message is stored, so this must never fail. */
async function noteIfDown(client: Client, node: string): Promise<void> {
  const { peers } = await withDaemonTimeout(client.call("peers", {}), graceMs).catch(() => ({ peers: [] }));
  // A node that is not listed is this one, or is reached through a relay.
  const links = peers.filter((peer) => peer.node === node);
  if (links.length > 0 && links.every(({ state }) => state !== "up")) {
    printNote(`Queued for ${node}, which is down.`);
  }
}

async function sendProgress(daemon: ConnectOptions, to: string, label: string, options: SendOptions) {
  if (label.length > limits.titleLength)
    throw usageError(`The label may have at most ${limits.titleLength} characters.`);
  const [{ JobLink }, { Progress }, { passThrough }] = await Promise.all([
    import("../job/job-link.js"),
    import("../job/progress.js"),
    import("../job/pass-through.js"),
  ]);
  return passThrough(new Progress(new JobLink(daemon), to, label === "-" ? "" : label, options));
}

export default defineCommand({
  operands: "TARGET [TEXT...]",
  details:
    "With no text, or with -, the message is read from stdin. Exit status 0 means that the message is on " +
    "this node's disk. It reaches the other nodes whenever they are up.",
  options: {
    lines: { help: "Send each non-empty line of stdin as it arrives." },
    progress: {
      help: "Copy stdin to stdout, and keep one message showing its newest line. TEXT is a label.",
    },
    at: { value: "TIME", help: "Send it at this time, such as 14:30 or 2026-12-25T09:00." },
    in: { value: "T", help: "Send it after this long." },
    level: { value: "info|warn|error", help: "Mark how serious the message is (default: info)." },
    title: { value: "TEXT", help: "Give the message a title." },
    tag: { value: "WORD", repeatable: true, help: "Give the message a tag. You can repeat this option." },
    reply: { value: "ID", help: "Answer this message, which must be in the same conversation." },
    file: { value: "PATH", help: "Attach a file, or stdin if PATH is -. The text is then optional." },
    name: { value: "NAME", help: "Give the attached file this name." },
    replace: { value: "ID", help: "Edit one of your own messages." },
    once: { value: "KEY", help: "Send nothing if you used this key for this target in the last 24 hours." },
    wait: { help: "Wait until the addressed node, or else every linked node, has the message on disk." },
    "wait-for": { value: "N|HOSTS", help: "Wait for N other nodes, or for the nodes named." },
    timeout: { value: "T", help: "Exit 4 after waiting this long (default: 30s). The message stays queued." },
    json: { help: "Print the message as JSON." },
  },
  examples: [
    'rdma-chat send ops "rack 4 is back"',
    "df -h /scratch | rdma-chat send @alice",
    "tail -F job.log | rdma-chat send logs --lines",
    "./train.sh 2>&1 | rdma-chat send ops --progress training",
    'rdma-chat send ops --at "tomorrow 09:00" maintenance starts now',
    "rdma-chat send ops --level error --wait-for 'login[1-2]' node down",
    "rdma-chat send @bob --file results.tar.gz",
    "rdma-chat send ops -- -5 degrees",
  ],
  async run({ operands: [to = "", ...words], operandsBeforeDashes, options, daemon }) {
    continueIfStdoutCloses();
    const target = parseTarget(to);
    rejectCombination(options, "lines", "file", "progress", "at", "in");
    for (const wait of ["wait", "wait-for"]) rejectCombination(options, "progress", "at", "in", wait);
    rejectCombination(options, "at", "in", "replace");
    rejectCombination(options, "progress", "json");
    checkLength("--once", options.once, limits.onceKeyLength);
    checkLength("--replace", options.replace, 64);
    rejectCombination(options, "reply", "replace");
    checkLength("--reply", options.reply, 64);
    checkLength("--title", options.title, limits.titleLength);
    for (const tag of options.tag ?? []) checkLength("--tag", tag, limits.tagLength);
    if ((options.tag?.length ?? 0) > limits.tagsPerMessage)
      throw usageError(`A message may have at most ${limits.tagsPerMessage} tags.`);
    checkLength("--name", options.name, limits.fileNameBytes);
    if (options.name && options.file === undefined)
      throw usageError("--name sets the name of a file, so it needs --file.");
    const waitFor = options["wait-for"];
    const request = {
      level: options.level as Level | undefined,
      title: options.title,
      tags: options.tag,
      replyTo: options.reply,
      replace: options.replace,
      once: options.once,
      wait: waitFor === undefined ? options.wait : await parseWaitFor(waitFor),
      timeoutMs: Math.min(longestTimerMs, parseDurationMs(options.timeout ?? `${defaultWaitMs}ms`)),
    } satisfies SendOptions;

    if (options.progress) return sendProgress(daemon, to, words.join(" "), request);
    const later = (options.at ?? options.in) === undefined ? undefined : await import("../send/later.js");
    const when = later?.parseWhen(options, words);

    // After --, a dash is ordinary text, so that `send ops -- "$line"` never swallows a loop's input.
    const textIsDash = words.length === 1 && words[0] === "-" && (operandsBeforeDashes ?? 2) > 1;
    const fromStdin = textIsDash || (words.length === 0 && options.file === undefined);
    if (options.lines && !fromStdin) throw usageError("--lines reads stdin, so it takes no text.");
    if (textIsDash && options.file === "-") throw usageError("stdin can be the text or the file, not both.");
    if (fromStdin && !textIsDash && process.stdin.isTTY) {
      throw usageError("There is no text to send. Write it after the target, or pipe it in.");
    }
    const printSent = options.json ? printJson : () => {};
    if (options.lines) {
      const { sendLines } = await import("../send/lines.js");
      return sendLines(await connect(daemon), to, request, options.json ? printJson : undefined);
    }

    const text = fromStdin ? await readText(process.stdin) : normalizeText(words.join(" "));
    if (!fitsInMessage(text)) throw tooLongError("The text");
    if (!text && options.file === undefined) throw usageError("The text is empty, so nothing was sent.");
    if (later) {
      const { level, title, tags, replyTo, once } = request;
      const params = { to, text, level, title, tags, replyTo, once, ...when };
      return printSent(await later.sendLater(await connect(daemon), params));
    }
    const attachment =
      options.file === undefined
        ? undefined
        : await (await import("../send/attachment.js")).openAttachment(options.file, options.name);
    const client = await connect(daemon);
    const file = await attachment?.upload(client, to);
    try {
      const sent = client.call("send", { ...request, to, text: text || undefined, file });
      // A large file takes a while to reach the disk, so a slow answer does not mean that the daemon is stuck.
      const message = await (file ? sent : withDaemonTimeout(sent, request.timeoutMs + graceMs));
      printSent(message);
      if (message.warning) warn(message.warning);
    } catch (error) {
      if (!(error instanceof ChatError)) throw error;
      if (error.data.message) printSent(error.data.message);
      if (error.data.message || (error.code !== "no_daemon" && error.code !== "timeout")) throw error;
      const server = error.data.unanswered ?? client.server;
      // Such a send reached no server.
      if (server && !error.data.unanswered && error.code === "no_daemon") throw error;
      const advice = server
        ? `The message may have been stored on ${server}, so it was not sent to another server. If you use --once KEY, it is safe to send it again with --server ${server}.`
        : "The message may be stored anyway. If you use --once KEY, it is safe to send it again.";
      throw new ChatError(error.code, `${error.message.split("\n")[0]}\n${advice}`);
    }
    // Scripts get no note, so they skip the extra request.
    if ("node" in target && process.stderr.isTTY) await noteIfDown(client, target.node);
  },
});
