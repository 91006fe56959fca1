import { randomBytes } from "node:crypto";
import { createWriteStream, lstatSync, rmSync, statSync } from "node:fs";
import { link, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { usageError } from "../../command-line.js";
import { codeOf } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError, safeName } from "../../text/files.js";

interface SaveOptions {
  name: string;
  output: string | undefined;
  force: boolean;
  /** If true, only its owner may read the file, and it is synced before it gets its name. */
  secret?: boolean;
}

function existsError(path: string): Error {
  return usageError(`${quoted(path)} exists already. Choose another path, or overwrite it with --force.`);
}

const exists = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** Uses link rather than rename, because link fails if the name has been taken in the meantime. */
async function moveWithoutOverwriting(partial: string, path: string): Promise<void> {
  try {
    await link(partial, path);
  } catch (error) {
    if (codeOf(error) === "EEXIST" || exists(path)) throw existsError(path);
    // Some file systems have no hard links.
    await rename(partial, path);
  }
}

/** The file appears under its name only once it is complete. */
async function saveAtomically(
  bytes: AsyncIterable<Buffer>,
  path: string,
  { force, secret }: SaveOptions,
): Promise<void> {
  if (!force && exists(path)) throw existsError(path);
  const partial = join(dirname(path), `.rdma-chat-${randomBytes(6).toString("hex")}.part`);
  const discard = () => rmSync(partial, { force: true });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => {
      discard();
      process.kill(process.pid, signal);
    });
  }
  const file = createWriteStream(partial, {
    flags: "wx",
    highWaterMark: 1 << 20,
    ...(secret && { mode: 0o600, flush: true }),
  });
  await new Promise((resolve, reject) => file.once("open", resolve).once("error", reject));
  try {
    await pipeline(bytes, file);
    await (force ? rename(partial, path) : moveWithoutOverwriting(partial, path));
  } finally {
    discard();
  }
}

/** `isAtomic` is true if nobody will see the bytes unless the source ends without an error. */
type Source = (destination: { isAtomic: boolean }) => AsyncIterable<Buffer>;

/** Saves to `output`, or else under the sender's name in the current folder. Returns the path. */
export async function saveFile(read: Source, options: SaveOptions): Promise<string> {
  const { name, output } = options;
  let path = output ?? safeName(name);
  try {
    const existing = output === undefined ? undefined : statSync(output, { throwIfNoEntry: false });
    if (existing?.isDirectory() || output?.endsWith("/")) path = join(path, safeName(name));
    // A pipe or a device such as /dev/null is written to, never replaced.
    if (existing?.isFIFO() || existing?.isCharacterDevice())
      await pipeline(read({ isAtomic: false }), createWriteStream(path));
    else await saveAtomically(read({ isAtomic: true }), path, options);
    return path;
  } catch (error) {
    throw fileError("write", path, error);
  }
}
