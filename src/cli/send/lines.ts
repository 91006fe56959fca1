import { createHash, randomUUID } from "node:crypto";
import type { Client, Message, SendOptions } from "../../client/index.js";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits, onceKeptMs } from "../../limits.js";
import { drained, reportError, warn } from "../shared/output.js";
import { graceMs, sleep, withDaemonTimeout } from "../shared/timeouts.js";
import { readLines } from "./piped-lines.js";
import { tooLongError } from "./text.js";

const batchSize = limits.requestsInFlight / 2;
const retryMs = 100;

/** Gives up only after `timeoutMs` without progress, because the daemon's rate limit can make a batch take any time. */
async function whileProgressing<T>(work: Promise<T>, timeoutMs: number, progress: () => number): Promise<T> {
  for (;;) {
    const before = progress();
    try {
      return await withDaemonTimeout(work, timeoutMs);
    } catch (error) {
      if (!(error instanceof ChatError) || error.code !== "timeout" || progress() === before) throw error;
    }
  }
}

/** Repeats the attempt while there is no daemon, for at most `timeoutMs`. `progress` counts the answers so far. */
async function retryAcrossRestarts<T>(
  timeoutMs: number,
  attempt: () => Promise<T>,
  progress = () => 0,
): Promise<T> {
  let deadline: number | undefined;
  for (;;) {
    const before = progress();
    try {
      return await whileProgressing(attempt(), timeoutMs + graceMs, progress);
    } catch (error) {
      if (deadline === undefined || progress() > before) deadline = performance.now() + timeoutMs;
      if (!(error instanceof ChatError) || error.code !== "no_daemon" || performance.now() > deadline)
        throw error;
      await sleep(retryMs);
    }
  }
}

interface Line {
  number: number;
  text: string;
}

/**
 * Sends some lines, and again those that got no answer. A remote client repeats them only on the server that may have
 * them. If that one stays down, `unconfirmed` says so, and later lines can still go to another server.
 */
async function sendBatch(
  batch: Line[],
  timeoutMs: number,
  send: (line: Line) => Promise<Message>,
  onWarning: (warning: string) => void,
): Promise<{ sent: Message[]; unconfirmed?: ChatError }> {
  // A line that has been answered is not sent again. Its once-key may have expired, or belong to another server.
  const answers = new Map<Line, Message>();
  const unanswered = () => batch.filter((line) => !answers.has(line));
  const sent = () => batch.flatMap((line) => answers.get(line) ?? []);
  const attempt = async () => {
    const sends = unanswered().map((line) =>
      send(line).then((message) => {
        answers.set(line, message);
        if (message.warning) onWarning(message.warning);
      }),
    );
    await Promise.all(sends).catch(async (error) => {
      // A daemon that is stopping refuses some lines, and still answers those before them.
      if (codeOf(error) === "no_daemon") await Promise.allSettled(sends);
      throw error;
    });
  };
  try {
    await retryAcrossRestarts(timeoutMs, attempt, () => answers.size);
    return { sent: sent() };
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    const [cause] = messageOf(error).split("\n");
    const left = unanswered().map(({ number }) => number);
    if (error.code !== "no_daemon" || !error.data.unanswered)
      throw new ChatError(error.code, `${cause}\nLine ${left[0]} and those after it may not have been sent.`);
    const which = left.length === 1 ? `Line ${left[0]}` : `Lines ${left[0]} to ${left.at(-1)}`;
    const text = `${cause}\n${which} may have been stored on ${error.data.unanswered}, and will not be sent to another server.`;
    return { sent: sent(), unconfirmed: new ChatError("no_daemon", text) };
  }
}

/** Sends each line of stdin. Every line gets a once-key, so that sending it again after a restart is safe. */
export async function sendLines(
  client: Client,
  target: string,
  { wait, timeoutMs, once, ...sendOptions }: SendOptions & { timeoutMs: number },
  onSent: (message: Message) => void,
): Promise<number> {
  const { to } = await withDaemonTimeout(client.call("resolve", { to: target }), timeoutMs + graceMs);
  const keyPrefix = createHash("sha256")
    .update(once ?? randomUUID())
    .digest("base64url")
    .slice(0, 16);
  // Generated keys only have to last as long as the retries, and each user may hold a limited number of keys.
  const keepOnceMs = once ? undefined : Math.min(onceKeptMs, 2 * timeoutMs + 60_000);
  /** The last line that each node took. There are several only if a remote client changed servers. */
  const lastIds = new Map<string, string>();
  const sendLine = ({ number, text }: Line) =>
    client.send(to, text, { ...sendOptions, keepOnceMs, once: `${keyPrefix}:${number}` });
  let status = 0;
  const warned = new Set<string>();
  const warnOnce = (warning: string) => {
    if (!warned.has(warning)) warn(warning);
    warned.add(warning);
  };
  for await (const lines of readLines(process.stdin)) {
    // Skip a line that is too long. Exiting would also kill the program that writes the lines.
    for (const { number, text } of lines)
      if (text === null) status = reportError(tooLongError(`Line ${number} was skipped because it`));
    const sendable = lines.flatMap(({ number, text }) => (text === null ? [] : [{ number, text }]));
    for (let batch = sendable.splice(0, batchSize); batch.length > 0; batch = sendable.splice(0, batchSize)) {
      const { sent, unconfirmed } = await sendBatch(batch, timeoutMs, sendLine, warnOnce);
      if (unconfirmed) status = reportError(unconfirmed);
      for (const message of sent) onSent(once ? message : { ...message, duplicate: undefined });
      for (const { from, id } of sent) lastIds.set(from, id);
      await drained();
    }
  }
  // Nodes store a sender's messages in order, so a node that has the last one has them all.
  for (const id of wait ? lastIds.values() : [])
    await retryAcrossRestarts(timeoutMs, () => client.call("wait", { id, for: wait, timeoutMs }));
  return status;
}
