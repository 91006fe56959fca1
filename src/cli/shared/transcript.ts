import type { Message } from "../../client/index.js";
import { deletedLabel, escapeControls } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { formatTime } from "../../text/times.js";
import { formatBytes } from "../../text/units.js";
import { jsonOption } from "./command.js";
import { paint, print, printJson } from "./output.js";

export const transcriptOptions = {
  ids: { help: "Show each message's id, which delete, react, --reply and --replace take." },
  json: jsonOption,
} as const;

const senderStyles = ["cyan", "green", "magenta", "blue"] as const;
const levelStyles = { info: undefined, warn: "yellow", error: "red" } as const;

function paintSender(from: string): string {
  const sum = Array.from(from).reduce((total, character) => total + character.charCodeAt(0), 0);
  return paint(senderStyles[sum % senderStyles.length], escapeControls(from));
}

/**
 * A message's text cannot pass for another sender's. Everything before the colon comes from the daemon,
 * and only the first line starts at the left margin.
 */
export function formatMessage(message: Message, withId = false): string {
  const {
    id,
    level,
    file,
    deleted,
    via,
    title,
    tags,
    replyTo,
    replyToUser,
    reaction,
    reactions = {},
  } = message;
  const head = [
    paint("dim", formatTime(message.time)),
    withId && paint("dim", message.replaces ?? id),
    paint("bold", escapeControls(message.to)),
    paintSender(message.from),
    via && `via ${escapeControls(via)}`,
    level !== "info" && paint(levelStyles[level], `[${level}]`),
    deleted
      ? paint("dim", deletedLabel(message))
      : (message.replaces || message.edited) && paint("dim", "(edited)"),
    replyTo && paint("dim", `(reply to ${replyToUser ? `${escapeControls(replyToUser)}, ` : ""}${replyTo})`),
    message.unread && paint("yellow", "(unread)"),
  ]
    .filter(Boolean)
    .join(" ");
  if (deleted) return head;
  if (reaction) {
    const verb = reaction.removed ? "took back" : "reacted with";
    return `${head} ${escapeControls(`${verb} ${reaction.emoji} on ${reaction.id}`)}`;
  }
  const lines = message.text ? readableLines(message.text) : [];
  if (title) lines.unshift(paint("bold", escapeControls(title)));
  if (file)
    lines.push(
      `[file ${escapeControls(file.name)}, ${formatBytes(file.size)}] ${paint("dim", `rdma-chat get ${id}`)}`,
    );
  // These lines have no bar before them, so a message's text cannot pass for one.
  const notes = Object.entries(reactions).map(([emoji, users]) => `${emoji} ${users.join(", ")}`);
  if (tags?.length) notes.unshift(`tags: ${tags.join(", ")}`);
  const body = `${head}: ${lines.join(`\n    ${paint("dim", "|")} `)}`;
  return [body, ...notes.map((note) => paint("dim", escapeControls(note)))].join("\n    ");
}

export function printMessage(message: Message, options: { json?: true; ids?: true }): void {
  if (options.json) printJson(message);
  else print(formatMessage(message, options.ids));
}
