import { constants } from "node:fs";
import { type FileHandle, open, readdir, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Client } from "../../client/index.js";
import { ChatError, codeOf } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError, safeName } from "../../text/files.js";
import { firstShellWord, pathReadings } from "../text/arguments.js";

export interface Transfer {
  signal: AbortSignal;
  onProgress(name: string, bytes: number, size: number): void;
}

/** Expands `~`, and reads the URL that some terminals type for a dropped file. */
function localPath(path: string): string {
  return path.startsWith("file:///") ? fileURLToPath(path) : resolve(path.replace(/^~(?=\/|$)/, homedir));
}

/** Removes a shell's quotes and backslashes, if that leaves one word. */
function unescaped(typed: string): string {
  const [word = typed, rest] = firstShellWord(typed) ?? [];
  return rest ? typed : word;
}

const isFolder = (path: string) =>
  stat(path).then(
    (stats) => stats.isDirectory(),
    () => false,
  );

export async function pathsStartingWith(start: string): Promise<string[]> {
  const typed = unescaped(start);
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const stem = typed.slice(folder.length);
  const entries = await readdir(localPath(folder), { withFileTypes: true }).catch(() => []);
  const found = entries.filter(({ name }) => name.startsWith(stem) && (stem !== "" || !name.startsWith(".")));
  const paths = found.map(async (entry) => {
    const path = folder + entry.name;
    return entry.isDirectory() || (entry.isSymbolicLink() && (await isFolder(localPath(path))))
      ? `${path}/`
      : path;
  });
  return (await Promise.all(paths)).sort();
}

/** Tells the path from the caption by which file exists. If none does, the error will name the first word. */
async function splitCaption(text: string): Promise<[path: string, caption: string]> {
  const readings = pathReadings(text);
  const isFile = async (path: string) => (await stat(localPath(path))).isFile();
  for (const reading of readings) if (await isFile(reading[0]).catch(() => false)) return reading;
  return readings.at(-1) ?? [text, ""];
}

/** Hands the file to the daemon, ready to be sent. `version` changes whenever the file does. */
export async function uploadFile(client: Client, pathAndCaption: string, transfer: Transfer) {
  const [typed, text] = await splitCaption(pathAndCaption);
  const path = localPath(typed);
  const name = basename(path);
  let file: FileHandle | undefined;
  try {
    // Opening a FIFO would otherwise wait for a writer.
    file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = await file.stat();
    if (!stats.isFile()) throw new ChatError("invalid", `${quoted(typed)} is not a regular file.`);
    const upload = await client.upload(file.createReadStream({ autoClose: false }), {
      // Files under /proc and /sys do not know their size.
      size: stats.blocks > 0 ? stats.size : undefined,
      signal: transfer.signal,
      onProgress: (bytes) => transfer.onProgress(name, bytes, stats.size),
    });
    return { file: { upload, name }, text, version: [path, stats.size, stats.mtimeMs] };
  } catch (error) {
    throw fileError("read", typed, error);
  } finally {
    await file?.close();
  }
}

async function createIn(folder: string, name: string): Promise<[FileHandle, string]> {
  const extension = extname(name);
  for (let copy = 0; ; copy++) {
    const path = join(folder, copy ? `${basename(name, extension)}-${copy}${extension}` : name);
    try {
      return [await open(path, "wx"), path];
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
  }
}

/** Saves a message's file, never over another, and gives its path. */
export async function saveFile(
  client: Client,
  id: string,
  typed: string,
  transfer: Transfer,
): Promise<string> {
  const { file: info } = await client.call("message", { id });
  if (!info) throw new ChatError("not_found", `Message ${quoted(id)} has no file.`);
  const wanted = localPath(unescaped(typed));
  try {
    const intoFolder = unescaped(typed).endsWith("/") || (await isFolder(wanted));
    const [file, path] = intoFolder
      ? await createIn(wanted, safeName(info.name))
      : [await open(wanted, "wx"), wanted];
    try {
      const onProgress = ({ bytes }: { bytes: number }) => transfer.onProgress(info.name, bytes, info.size);
      for await (const chunk of client.download(id, { signal: transfer.signal, onProgress }))
        await file.appendFile(chunk);
      await file.close();
      return path;
    } catch (error) {
      await file.close().catch(() => {});
      await rm(path, { force: true });
      throw error;
    }
  } catch (error) {
    if (codeOf(error) === "EEXIST")
      throw new ChatError("invalid", `${quoted(typed)} exists already. Name another place.`);
    throw fileError("write", wanted, error);
  }
}
