// The short forms in which a message, its sender and its reactions are shown.

import type { Message } from "../../protocol/model/message.js";
import { splitSender } from "../../protocol/model/names.js";
import { formatSender } from "../../protocol/model/senders.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { deletedLabel, escapeControls } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { type Span, span, type Tone, toneOfName } from "../text/spans.js";

/** The message that a reply answers. It is undefined until it has been fetched, and null if this node cannot show it. */
export type Quote = Message | null | undefined;

export const summaryLength = 400;
const namesPerEmoji = 3;
const emojiShown = 12;

export function senderOf({ from, via }: Message): string {
  return escapeControls(formatSender({ from, via }));
}

export function senderTone(message: Message): Tone {
  return toneOfName(senderOf(message));
}

/** The start of a message, as one line that is safe to print. */
export function summaryOf(message: Message): string {
  const { deleted, title, text, file } = message;
  if (deleted) return deletedLabel(message);
  const body = text
    ? readableLines(text.slice(0, summaryLength)).join(" ")
    : escapeControls(file?.name ?? "");
  return [title && escapeControls(title), body].filter(Boolean).join(": ").replace(/\s+/g, " ").trim();
}

/** The row above a reply. */
export function quoteSpans(quote: Quote): Span[] {
  if (quote) return [span(`╭ re ${senderOf(quote)}: ${summaryOf(quote)}`, "muted")];
  return [span(`╭ re ${quote === null ? "a message that is not on this node" : "…"}`, "muted")];
}

export function reactionsLine(
  reactions: NonNullable<Message["reactions"]>,
  me: Pick<Reader, "user">,
): string {
  const all = Object.entries(reactions);
  const parts = all.slice(0, emojiShown).map(([emoji, senders]) => {
    const users = senders.map((sender) => splitSender(sender).user);
    // Users look for their own name, to see whether they have reacted.
    users.sort((a, b) => Number(b === me.user) - Number(a === me.user));
    const more = users.length > namesPerEmoji ? ` +${users.length - namesPerEmoji}` : "";
    return `${emoji} ${users.slice(0, namesPerEmoji).join(", ")}${more}`;
  });
  if (all.length > emojiShown) parts.push(`and ${all.length - emojiShown} more`);
  return escapeControls(parts.join("  "));
}
