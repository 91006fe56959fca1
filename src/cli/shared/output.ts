import { ChatError, codeOf, messageOf } from "../../errors.js";
import { escapeControls, hideTokens } from "../../text/display.js";

let stream: NodeJS.WriteStream | undefined;
let pending = "";
let exitWhenStdoutCloses = true;
let stdoutFailed = false;

/** Opens stdout on first use, so that a silent `send` never pays for it. */
function stdout(): NodeJS.WriteStream {
  stream ??= process.stdout.on("error", (error) => {
    if (stdoutFailed) return;
    stdoutFailed = true;
    const readerClosed = codeOf(error) === "EPIPE" || codeOf(error) === "ECONNRESET";
    if (!readerClosed) warn(`Cannot write the output: ${messageOf(error)}.`);
    if (exitWhenStdoutCloses) process.exit(readerClosed ? 0 : 1);
  });
  return stream;
}

/** By default a command exits 0 when its reader goes away. Call this if its work must finish anyway. */
export function continueIfStdoutCloses(): void {
  exitWhenStdoutCloses = false;
}

function flush(): void {
  if (pending && !stdoutFailed) stdout().write(pending);
  pending = "";
}

/**
 * Prints a line unchanged, so pass other people's text through `escapeControls` or `readableLines` first.
 * Lines printed in the same turn of the event loop share one write.
 */
export function print(line: string): void {
  if (!pending) process.nextTick(flush);
  pending += `${line}\n`;
  if (pending.length > 65_536) flush();
}

/** Also escapes DEL, C1 controls and direction marks. They parse the same, and cannot control a terminal. */
export function printJson(value: unknown): void {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(JSON.stringify(value).replace(/[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, escaped));
}

export function writeBytes(bytes: Uint8Array): void {
  flush();
  stdout().write(bytes);
}

/** Await this in a loop that prints, so that a slow reader slows the loop and memory stays flat. */
export function drained(): Promise<void> | undefined {
  return stream?.writableNeedDrain ? flushed() : undefined;
}

/** Resolves once everything printed has left the process. */
export function flushed(): Promise<void> {
  flush();
  return new Promise((resolve) =>
    stream && !stdoutFailed ? stream.write("", () => setImmediate(resolve)) : resolve(),
  );
}

function writeToStderr(text: string): void {
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  process.stderr.write(`${hideTokens(text).split("\n").map(escapeControls).join("\n")}\n`);
}

/** Prints a line or two on stderr, after the program's name. */
export function warn(text: string): void {
  writeToStderr(`rdma-chat: ${text}`);
}

/** Prints a remark for a person. Scripts and cron jobs, whose stderr is not a terminal, do not get it. */
export function printNote(text: string): void {
  if (process.stderr.isTTY) writeToStderr(text);
}

/** Prints an error and returns the exit status that goes with it. */
export function reportError(error: unknown): number {
  warn(messageOf(error));
  return error instanceof ChatError ? error.exitStatus : 1;
}

export function stdoutIsTerminal(): boolean {
  return stdout().isTTY === true;
}

const styles = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 };
export type Style = keyof typeof styles;
let useColour: boolean | undefined;

/** Colours the text if stdout is a terminal, unless NO_COLOR is set or TERM is dumb. */
export function paint(style: Style | undefined, text: string): string {
  useColour ??= stdoutIsTerminal() && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return useColour && style && text ? `\x1b[${styles[style]}m${text}\x1b[0m` : text;
}
