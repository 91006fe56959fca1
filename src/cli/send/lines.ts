import type { Client, Message, SendOptions } from "../../client/index.js";
import { Retrier } from "../../client/retrier.js";
import { onceKeptMs } from "../../limits.js";
import { drained, reportError, warn } from "../shared/output.js";
import { graceMs, withDaemonTimeout } from "../shared/timeouts.js";
import { inBatches, type Line, withOnceKeys } from "./line-senders.js";
import { readLines } from "./piped-lines.js";
import { retryAcrossRestarts } from "./retries.js";
import { tooLongError } from "./text.js";

/** Sends each line of stdin, and goes on through a restart of the daemon. */
export async function sendLines(
  client: Client,
  target: string,
  { wait, timeoutMs, ...options }: SendOptions & { timeoutMs: number },
  onSent?: (message: Message) => void,
): Promise<number> {
  const { to } = await withDaemonTimeout(client.call("resolve", { to: target }), timeoutMs + graceMs);
  const warned = new Set<string>();
  const lineOptions = {
    to,
    // Generated keys only have to last as long as the retries, and each user may hold a limited number of keys.
    options: options.once
      ? options
      : { ...options, keepOnceMs: Math.min(onceKeptMs, 2 * timeoutMs + 60_000) },
    timeoutMs,
    listsAll: onSent !== undefined,
    onWarning(warning: string) {
      if (!warned.has(warning)) warn(warning);
      warned.add(warning);
    },
  };
  const retrier = new Retrier(client);
  const mayBatch =
    (options.once ?? options.replace) === undefined &&
    (await retryAcrossRestarts(timeoutMs, () => retrier.hasProducers()));
  const sendSome = mayBatch ? inBatches(retrier, lineOptions) : withOnceKeys(client, lineOptions);
  /** The last line that each node took. There are several only if a remote client changed servers. */
  const lastIds = new Map<string, string>();
  let status = 0;
  for await (const lines of readLines(process.stdin)) {
    // Skip a line that is too long. Exiting would also kill the program that writes the lines.
    for (const { number, text } of lines)
      if (text === null) status = reportError(tooLongError(`Line ${number} was skipped because it`));
    const sendable = lines.filter((line): line is Line => line.text !== null);
    while (sendable.length > 0) {
      const { sent, unconfirmed } = await sendSome(sendable);
      if (unconfirmed) status = reportError(unconfirmed);
      for (const message of sent) {
        onSent?.(message);
        lastIds.set(message.from, message.id);
      }
      await drained();
    }
  }
  // Nodes store a sender's messages in order, so a node that has the last one has them all.
  for (const id of wait ? lastIds.values() : [])
    await retryAcrossRestarts(timeoutMs, () => client.call("wait", { id, for: wait, timeoutMs }));
  return status;
}
