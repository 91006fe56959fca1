import { connect, type SendOptions } from "../../client/client.js";
import { ChatError } from "../../errors.js";
import { defaultWaitMs, limits, longestTimerMs } from "../../limits.js";
import type { WaitFor } from "../../protocol/api/methods.js";
import type { Level } from "../../protocol/model/message.js";
import { parseTarget } from "../../protocol/model/names.js";
import { parseDurationMs } from "../../text/units.js";
import { fits, readText, tidy, tooLong } from "../send/text.js";
import { atMostOne, parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { outliveReader, printJson } from "../shared/output.js";
import { answered, graceMs } from "../shared/timeouts.js";

async function parseWaitFor(text: string): Promise<WaitFor> {
  if (/^\d*$/.test(text)) return parseWhole("--wait-for", text, 1, limits.nodes);
  return (await import("../../text/hostlist.js")).expandHostlist(text);
}

function checkLength(flag: string, value: string | undefined, most: number): void {
  if (value === "") throw usageError(`${flag} is empty. Is a shell variable unset?`);
  if (value && value.length > most) throw usageError(`${flag} takes at most ${most} characters.`);
}

export default defineCommand({
  operands: "TARGET [TEXT...]",
  details:
    "With no text, or -, stdin is the message. Exit 0 means that it is on this node's disk;\nit reaches the other nodes whenever they are up.",
  options: {
    lines: { help: "send each non-empty line of stdin as it arrives" },
    level: { value: "info|warn|error", help: "how serious it is (default: info)" },
    file: { value: "PATH", help: "attach a file (- for stdin); the text is then optional" },
    name: { value: "NAME", help: "the file's name for the readers" },
    replace: { value: "ID", help: "edit your own message" },
    once: { value: "KEY", help: "send nothing if this key went to this target in the last 24 hours" },
    wait: { help: "return once the node addressed, or every linked node, has it on disk" },
    "wait-for": { value: "N|HOSTS", help: "wait for this many other nodes, or for these" },
    timeout: { value: "T", help: "exit 4 after waiting this long; it stays queued (default: 30s)" },
    json: { help: "print the message" },
  },
  examples: [
    'rdma-chat send ops "rack 4 is back"',
    "df -h /scratch | rdma-chat send @alice",
    "tail -F job.log | rdma-chat send logs --lines",
    "rdma-chat send ops --level error --wait-for 'login[1-2]' node down",
    "rdma-chat send @bob --file results.tar.gz",
    "rdma-chat send ops -- -5 degrees",
  ],
  async run({ operands: [to = "", ...words], dashesAt, options, socket }) {
    outliveReader();
    parseTarget(to);
    atMostOne(options, "lines", "file");
    checkLength("--once", options.once, limits.onceKeyLength);
    checkLength("--replace", options.replace, 64);
    checkLength("--name", options.name, limits.fileNameBytes);
    if (options.name && options.file === undefined) throw usageError("--name names a file: give --file too.");
    const waitFor = options["wait-for"];
    const request = {
      level: options.level as Level | undefined,
      replace: options.replace,
      once: options.once,
      wait: waitFor === undefined ? options.wait : await parseWaitFor(waitFor),
      timeoutMs: Math.min(longestTimerMs, parseDurationMs(options.timeout ?? `${defaultWaitMs}ms`)),
    } satisfies SendOptions;

    // After --, a dash is text: `send ops -- "$line"` must never swallow the loop's input.
    const dash = words.length === 1 && words[0] === "-" && (dashesAt ?? 2) > 1;
    const fromStdin = dash || (words.length === 0 && options.file === undefined);
    if (options.lines && !fromStdin) throw usageError("--lines reads stdin, so it takes no text.");
    if (dash && options.file === "-") throw usageError("stdin can be the text or the file, not both.");
    if (fromStdin && !dash && process.stdin.isTTY) {
      throw usageError("There is no text to send. Write it after the target, or pipe it in.");
    }
    const show = options.json ? printJson : () => {};
    if (options.lines) {
      return (await import("../send/lines.js")).sendLines(await connect({ socket }), to, request, show);
    }

    const text = fromStdin ? await readText(process.stdin) : tidy(words.join(" "));
    if (!fits(text)) throw tooLong("The text");
    if (!text && options.file === undefined) throw usageError("The text is empty, so nothing was sent.");
    const attachment =
      options.file === undefined
        ? undefined
        : await (await import("../send/attachment.js")).openAttachment(options.file, options.name);
    const client = await connect({ socket });
    const file = await attachment?.upload(client, to);
    try {
      const sent = client.call("send", { ...request, to, text: text || undefined, file });
      // A large file takes a while to reach the disk, and that is no sign of a stuck daemon.
      show(await (file ? sent : answered(sent, request.timeoutMs + graceMs)));
    } catch (error) {
      if (!(error instanceof ChatError)) throw error;
      if (error.data.message) show(error.data.message);
      if (error.data.message || (error.code !== "no_daemon" && error.code !== "timeout")) throw error;
      const doubt = "The message may be stored all the same. With --once KEY, trying again is safe.";
      throw new ChatError(error.code, `${error.message.split("\n")[0]}\n${doubt}`);
    }
  },
});
