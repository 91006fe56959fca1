// The two ways in which `send --lines` sends, so that trying again after a restart of the daemon doubles nothing.
import { createHash, randomUUID } from "node:crypto";
import type { Client, Message, SendOptions } from "../../client/index.js";
import type { Retrier, Ticket } from "../../client/retrier.js";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { batchLength, limits } from "../../limits.js";
import { messagesAfter } from "../../protocol/model/following.js";
import { retryAcrossRestarts } from "./retries.js";

export interface Line {
  number: number;
  text: string;
}

export interface LineOptions {
  to: string;
  options: SendOptions;
  timeoutMs: number;
  /** Whether `sent` has to list every message, and not just the last. */
  listsAll: boolean;
  onWarning(warning: string): void;
}

/** It takes some lines from the front of the list. `unconfirmed` says that they may or may not have been stored. */
export type LineSender = (lines: Line[]) => Promise<{ sent: Message[]; unconfirmed?: ChatError }>;

const causeOf = (error: unknown) => messageOf(error).split("\n")[0];

function nameLines(lines: Line[]): string {
  const [first, last] = [lines[0]?.number, lines.at(-1)?.number];
  return first === last ? `Line ${first}` : `Lines ${first} to ${last}`;
}

function stoppedAt(line: Line | undefined, error: ChatError): ChatError {
  const text = `${causeOf(error)}\nLine ${line?.number} and those after it may not have been sent.`;
  return new ChatError(error.code, text);
}

/** Sends many lines in each request, as a producer. */
export function inBatches(
  retrier: Retrier,
  { to, options, timeoutMs, listsAll, onWarning }: LineOptions,
): LineSender {
  let mostLines: number = limits.textsPerSend;
  return async (lines) => {
    let length = 0;
    const end = lines.findIndex(({ text }, at) => {
      length += text.length;
      return at === mostLines || (at > 0 && length > batchLength);
    });
    const texts = lines.slice(0, end < 0 ? lines.length : end).map(({ text }) => text);
    const params = { ...options, to, text: texts[0], more: texts.slice(1) };
    const ticket: Ticket = {};
    try {
      const {
        count = 1,
        warning,
        duplicate: _,
        ...first
      } = await retryAcrossRestarts(timeoutMs, () => retrier.send(params, ticket));
      if (warning) onWarning(warning);
      // Under a rate limit the daemon takes only a few, and the rest would be offered again and again.
      mostLines = Math.min(limits.textsPerSend, 2 * (count < texts.length ? count : mostLines));
      lines.splice(0, count);
      const messageAt = messagesAfter(warning ? { ...first, warning } : first);
      if (!listsAll) return { sent: [messageAt(count - 1, texts[count - 1] ?? "")] };
      return { sent: texts.slice(0, count).map((text, at) => messageAt(at, text)) };
    } catch (error) {
      if (!(error instanceof ChatError)) throw error;
      if (error.code !== "unsure") throw stoppedAt(lines[0], error);
      const text = `${nameLines(lines.splice(0, texts.length))} may not have been stored. The daemon cannot tell, because its disk failed or its store was repaired or restored.`;
      return { sent: [], unconfirmed: new ChatError("unsure", text) };
    }
  };
}

/**
 * Sends each line with a once-key, and again those that got no answer. A remote client repeats them only on the server
 * that may have them. If that one stays down, later lines can still go to another server.
 */
export function withOnceKeys(client: Client, { to, options, timeoutMs, onWarning }: LineOptions): LineSender {
  const keyPrefix = createHash("sha256")
    .update(options.once ?? randomUUID())
    .digest("base64url")
    .slice(0, 16);
  return async (lines) => {
    const batch = lines.splice(0, limits.requestsInFlight / 2);
    // A line that has been answered is not sent again. Its once-key may have expired, or belong to another server.
    const answers = new Map<Line, Message>();
    const unanswered = () => batch.filter((line) => !answers.has(line));
    const sent = () => batch.flatMap((line) => answers.get(line) ?? []);
    const attempt = async () => {
      const sends = unanswered().map((line) =>
        client.send(to, line.text, { ...options, once: `${keyPrefix}:${line.number}` }).then((message) => {
          answers.set(line, options.once ? message : { ...message, duplicate: undefined });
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
      if (error.code !== "no_daemon" || !error.data.unanswered) throw stoppedAt(unanswered()[0], error);
      const text = `${causeOf(error)}\n${nameLines(unanswered())} may have been stored on ${error.data.unanswered}, and will not be sent to another server.`;
      return { sent: sent(), unconfirmed: new ChatError("no_daemon", text) };
    }
  };
}
