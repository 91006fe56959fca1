import { createHash, randomUUID } from "node:crypto";
import type { Client, Message, SendOptions } from "../../client/index.js";
import { ChatError, messageOf } from "../../errors.js";
import { limits, onceKeptMs } from "../../limits.js";
import { drained, report } from "../shared/output.js";
import { answered, graceMs, pause } from "../shared/timeouts.js";
import { readLines, tooLong } from "./text.js";

const batchLines = limits.requestsInFlight / 2;
const retryMs = 100;

/** Repeats the attempt while the daemon is away, for at most the time given. */
async function acrossRestarts<T>(timeoutMs: number, attempt: () => Promise<T>): Promise<T> {
  let deadline: number | undefined;
  for (;;) {
    try {
      return await answered(attempt(), timeoutMs + graceMs);
    } catch (error) {
      deadline ??= performance.now() + timeoutMs;
      if (!(error instanceof ChatError) || error.code !== "no_daemon" || performance.now() > deadline)
        throw error;
      await pause(retryMs);
    }
  }
}

/** Sends each line of stdin. Every line has a once-key, so that it is safe to repeat after a restart. */
export async function sendLines(
  client: Client,
  to: string,
  { wait, timeoutMs, once, ...shared }: SendOptions & { timeoutMs: number },
  show: (message: Message) => void,
): Promise<number> {
  await answered(client.call("resolve", { to }), timeoutMs + graceMs);
  const stem = createHash("sha256")
    .update(once ?? randomUUID())
    .digest("base64url")
    .slice(0, 16);
  // Keys of our own need only outlast the retries, and a user may hold only so many.
  const keepOnceMs = once ? undefined : Math.min(onceKeptMs, 2 * timeoutMs + 60_000);
  let last: Message | undefined;
  let status = 0;
  for await (const lines of readLines(process.stdin)) {
    // Ending here would end the program that writes the lines, too.
    for (const { number, text } of lines)
      if (text === null) status = report(tooLong(`Line ${number}, left out,`));
    const sendable = lines.flatMap(({ number, text }) => (text === null ? [] : [{ number, text }]));
    for (
      let batch = sendable.splice(0, batchLines);
      batch.length > 0;
      batch = sendable.splice(0, batchLines)
    ) {
      const send = () =>
        Promise.all(
          batch.map(({ number, text }) =>
            client.send(to, text, { ...shared, keepOnceMs, once: `${stem}:${number}` }),
          ),
        );
      const sent = await acrossRestarts(timeoutMs, send).catch((error) => {
        const text = `${messageOf(error).split("\n")[0]}\nFrom line ${batch[0]?.number} on, lines may not have been sent.`;
        throw error instanceof ChatError ? new ChatError(error.code, text) : error;
      });
      for (const message of sent) show(once ? message : { ...message, duplicate: undefined });
      last = sent.at(-1);
      await drained();
    }
  }
  // Nodes take a sender's messages in order, so one that has the last has them all.
  const id = last?.id;
  if (wait && id) await acrossRestarts(timeoutMs, () => client.call("wait", { id, for: wait, timeoutMs }));
  return status;
}
