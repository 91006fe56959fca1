import { ChatError, codeOf, messageOf } from "../../errors.js";
import { escapeControls } from "../../text/display.js";

let stream: NodeJS.WriteStream | undefined;
let pending = "";
let readerMatters = true;
let broken = false;

/** Opened on first use: a silent `send` never pays for it. */
function stdout(): NodeJS.WriteStream {
  stream ??= process.stdout.on("error", (error) => {
    if (broken) return;
    broken = true;
    const readerLeft = codeOf(error) === "EPIPE" || codeOf(error) === "ECONNRESET";
    if (!readerLeft) warn(`Cannot write the output: ${messageOf(error)}.`);
    if (readerMatters) process.exit(readerLeft ? 0 : 1);
  });
  return stream;
}

/** For a command whose work is not its output, and must be finished whoever reads. */
export function outliveReader(): void {
  readerMatters = false;
}

function flush(): void {
  if (pending && !broken) stdout().write(pending);
  pending = "";
}

/** One line, as it is: pass others' text through `inert` first. Lines of one turn share a write. */
export function print(line: string): void {
  if (!pending) process.nextTick(flush);
  pending += `${line}\n`;
  if (pending.length > 65_536) flush();
}

/** JSON leaves DEL, C1 and direction marks raw. Escaped, they parse the same and cannot steer a terminal. */
export function printJson(value: unknown): void {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(JSON.stringify(value).replace(/[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, escaped));
}

export function writeBytes(bytes: Uint8Array): void {
  flush();
  stdout().write(bytes);
}

/** Await it in a loop that prints, so that a slow reader slows the loop and memory stays flat. */
export function drained(): Promise<void> | undefined {
  return stream?.writableNeedDrain ? flushed() : undefined;
}

/** Resolves once all that was printed has left the process. */
export function flushed(): Promise<void> {
  flush();
  return new Promise((resolve) =>
    stream && !broken ? stream.write("", () => setImmediate(resolve)) : resolve(),
  );
}

/** A line or two on stderr, under the program's name. */
export function warn(text: string): void {
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  process.stderr.write(`rdma-chat: ${text.split("\n").map(escapeControls).join("\n")}\n`);
}

/** Tells the user of an error, and gives the exit status that goes with it. */
export function report(error: unknown): number {
  warn(messageOf(error));
  return error instanceof ChatError ? error.exitStatus : 1;
}

export function onTerminal(): boolean {
  return stdout().isTTY === true;
}

const styles = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 };
export type Style = keyof typeof styles;
let colours: boolean | undefined;

/** Colour on a terminal, unless NO_COLOR or TERM=dumb says otherwise. */
export function paint(style: Style | undefined, text: string): string {
  colours ??= onTerminal() && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return colours && style && text ? `\x1b[${styles[style]}m${text}\x1b[0m` : text;
}
