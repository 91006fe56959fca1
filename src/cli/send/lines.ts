import { createHash, randomUUID } from "node:crypto";
import type { Client, Message, SendOptions } from "../../client/index.js";
import { ChatError, messageOf } from "../../errors.js";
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
  let last: Message | undefined;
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
      // A line that has been answered is not sent again, because in a slow batch its once-key may have expired.
      const answers = new Map<number, Message>();
      const sendLine = (number: number, text: string) =>
        client
          .send(to, text, { ...sendOptions, keepOnceMs, once: `${keyPrefix}:${number}` })
          .then((message) => {
            answers.set(number, message);
            if (message.warning) warnOnce(message.warning);
            return message;
          });
      const send = () =>
        Promise.all(batch.map(({ number, text }) => answers.get(number) ?? sendLine(number, text)));
      const sent = await retryAcrossRestarts(timeoutMs, send, () => answers.size).catch((error) => {
        const unanswered = batch.find(({ number }) => !answers.has(number));
        const text = `${messageOf(error).split("\n")[0]}\nLine ${unanswered?.number} and those after it may not have been sent.`;
        throw error instanceof ChatError ? new ChatError(error.code, text) : error;
      });
      for (const message of sent) onSent(once ? message : { ...message, duplicate: undefined });
      last = sent.at(-1);
      await drained();
    }
  }
  // Nodes store a sender's messages in order, so a node that has the last one has them all.
  const id = last?.id;
  if (wait && id)
    await retryAcrossRestarts(timeoutMs, () => client.call("wait", { id, for: wait, timeoutMs }));
  return status;
}
