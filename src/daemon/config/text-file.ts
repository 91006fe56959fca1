import { constants } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { ChatError, codeOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { formatBytes } from "../../text/units.js";
import { describeSystemError } from "./errors.js";

export interface TextFile {
  /** The text has no byte-order mark, and its lines end in LF. */
  text: string;
  mode: number;
}

function decode(bytes: Buffer): string {
  return (
    legacyHookDecode(bytes)
      // UTF-16 without a byte-order mark decodes as UTF-8, with a NUL beside each ASCII character.
      .replaceAll("\0", "")
      .replace(/\r\n?/g, "\n")
      // Joining files with `cat` leaves each later file's byte-order mark at the start of a line.
      .replace(/^\ufeff+/gm, "")
  );
}

/** Reads to the end, or just past the limit. The size cannot be checked first, because the file may be a pipe. */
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

/** `description` names the file in errors, as in "key file". Use `failedWith` to learn why a read failed. */
async function readTextFile(path: string, description: string): Promise<TextFile> {
  const label = `${description} ${escapeControls(path)}`;
  let file: FileHandle | undefined;
  let bytes: Buffer;
  let mode: number;
  try {
    file = await open(path);
    ({ mode } = await file.stat());
    bytes = await readBounded(file);
  } catch (error) {
    const reason = codeOf(error) === "EISDIR" ? "it is a folder" : describeSystemError(error);
    throw new ChatError("invalid", `Cannot read the ${label}: ${reason}.`, { cause: codeOf(error) });
  } finally {
    await file?.close();
  }
  if (bytes.length > limits.configFileBytes) {
    throw new ChatError("too_large", `The ${label} is larger than ${formatBytes(limits.configFileBytes)}.`);
  }
  return { text: decode(bytes), mode };
}

export type ReadText = typeof readTextFile;
/** The text that was read from pipes, by path. */
export type PipeCache = Map<string, TextFile>;

/**
 * A pipe such as `<(scontrol show hostnames)` can be read only once: a second read would find it empty or
 * never end. The reader that this returns therefore gives a reload the same text as the first time.
 */
export function createTextReader(pipeCache: PipeCache): ReadText {
  return async (path, description) => {
    const file = pipeCache.get(path) ?? (await readTextFile(path, description));
    if ((file.mode & constants.S_IFMT) !== constants.S_IFREG) pipeCache.set(path, file);
    return file;
  };
}

/** Whether a file could not be read because of one of these system errors, such as ENOENT. */
export function failedWith(error: unknown, ...codes: string[]): boolean {
  return error instanceof ChatError && codes.includes(String(error.data.cause));
}

/** Strips `#` comments and outer spaces, and returns the lines that are left with their line numbers. */
export function contentLines(text: string): { number: number; content: string }[] {
  return text
    .split("\n")
    .map((line, index) => ({ number: index + 1, content: (line.split("#", 1)[0] ?? "").trim() }))
    .filter(({ content }) => content !== "");
}
