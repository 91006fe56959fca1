import { constants } from "node:fs";
import { type FileHandle, open, readdir, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, extname, join, resolve } from "node:path";
import type { Client } from "../../client/index.js";
import { ChatError, codeOf } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError, safeName } from "../../text/files.js";

export interface Transfer {
  signal: AbortSignal;
  onProgress(name: string, bytes: number, size: number): void;
}

/** Expands `~`, and removes the quotes that a terminal puts around a dropped file. */
function localPath(typed: string): string {
  return resolve(typed.replace(/^(['"])(.*)\1$/, "$2").replace(/^~(?=\/|$)/, homedir));
}

const isFolder = (path: string) =>
  stat(path).then(
    (stats) => stats.isDirectory(),
    () => false,
  );

export async function pathsStartingWith(typed: string): Promise<string[]> {
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const start = typed.slice(folder.length);
  const entries = await readdir(localPath(folder), { withFileTypes: true }).catch(() => []);
  const found = entries.filter(
    ({ name }) => name.startsWith(start) && (start !== "" || !name.startsWith(".")),
  );
  const paths = found.map(async (entry) => {
    const path = folder + entry.name;
    return entry.isDirectory() || (entry.isSymbolicLink() && (await isFolder(localPath(path))))
      ? `${path}/`
      : path;
  });
  return (await Promise.all(paths)).sort();
}

export async function sendFile(client: Client, to: string, typed: string, transfer: Transfer): Promise<void> {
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
    await client.call("send", { to, file: { upload, name } });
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
  const wanted = localPath(typed);
  try {
    const intoFolder = typed.endsWith("/") || (await isFolder(wanted));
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
