import { constants } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { getSystemErrorMap } from "node:util";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { formatBytes } from "../../text/units.js";

export interface TextFile {
  /** With no BOM, and LF between lines. */
  text: string;
  mode: number;
}

/** A system error in words, without the code and path that Node wraps it in. */
export function reasonOf(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

/** Puts the place in front of a refusal, such as a file and line. */
export function at<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof ChatError)
      throw new ChatError(error.code, `${escapeControls(place)}: ${error.message}`);
    throw error;
  }
}

function decode(bytes: Buffer): string {
  // Windows tools save UTF-16, with a BOM or without. These files start with ASCII, whose other half is 0.
  const [first, second] = bytes;
  const little = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const big = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  const text = new TextDecoder(little ? "utf-16le" : big ? "utf-16be" : "utf-8").decode(bytes);
  // `cat` leaves the BOM of each later file at the start of a line.
  return text.replace(/\r\n?/g, "\n").replace(/^\ufeff+/gm, "");
}

/** Reads to the end or just past the limit. A pipe, as in `<(scontrol show hostnames)`, has no size to ask for. */
async function readBounded(file: FileHandle): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for (let total = 0; total <= limits.configFileBytes; ) {
    const { buffer, bytesRead } = await file.read();
    if (bytesRead === 0) break;
    chunks.push(buffer.subarray(0, bytesRead));
    total += bytesRead;
  }
  return Buffer.concat(chunks);
}

/** A failure to read has the system's code in `data.cause`. */
export async function readTextFile(path: string, what: string): Promise<TextFile> {
  const named = `${what} ${escapeControls(path)}`;
  let file: FileHandle | undefined;
  let bytes: Buffer;
  let mode: number;
  try {
    file = await open(path);
    ({ mode } = await file.stat());
    bytes = await readBounded(file);
  } catch (error) {
    const reason = codeOf(error) === "EISDIR" ? "it is a folder" : reasonOf(error);
    throw new ChatError("invalid", `Cannot read the ${named}: ${reason}.`, { cause: codeOf(error) });
  } finally {
    await file?.close();
  }
  if (bytes.length > limits.configFileBytes) {
    throw new ChatError("too_large", `The ${named} is larger than ${formatBytes(limits.configFileBytes)}.`);
  }
  return { text: decode(bytes), mode };
}

export type ReadText = typeof readTextFile;
/** What came through pipes, by path. */
export type Piped = Map<string, TextFile>;

/** A pipe gives its text once. Read again, it would seem empty or never end, so a reload gets the same text. */
export function rememberingPipes(piped: Piped): ReadText {
  return async (path, what) => {
    const file = piped.get(path) ?? (await readTextFile(path, what));
    if ((file.mode & constants.S_IFMT) !== constants.S_IFREG) piped.set(path, file);
    return file;
  };
}

export function failedWith(error: unknown, ...codes: string[]): boolean {
  return error instanceof ChatError && codes.includes(String(error.data.cause));
}

/** The lines that say something, each without its `#` comment and outer spaces. */
export function contentLines(text: string): { number: number; content: string }[] {
  return text
    .split("\n")
    .map((line, index) => ({ number: index + 1, content: (line.split("#", 1)[0] ?? "").trim() }))
    .filter(({ content }) => content !== "");
}
