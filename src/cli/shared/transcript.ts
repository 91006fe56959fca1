import type { Message } from "../../client/index.js";
import { deletedLabel, escapeControls } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { formatBytes } from "../../text/units.js";
import { jsonOption } from "./command.js";
import { paint, print, printJson } from "./output.js";
import { formatTime } from "./times.js";

export const transcriptOptions = {
  ids: { help: "Show each message's id, which delete and --replace take." },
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
  const { id, level, file, deleted, via } = message;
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
  ]
    .filter(Boolean)
    .join(" ");
  if (deleted) return head;
  const lines = message.text ? readableLines(message.text) : [];
  if (file)
    lines.push(
      `[file ${escapeControls(file.name)}, ${formatBytes(file.size)}] ${paint("dim", `rdma-chat get ${id}`)}`,
    );
  return `${head}: ${lines.join(`\n    ${paint("dim", "|")} `)}`;
}

export function printMessage(message: Message, options: { json?: true; ids?: true }): void {
  if (options.json) printJson(message);
  else print(formatMessage(message, options.ids));
}
