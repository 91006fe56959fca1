import { randomBytes } from "node:crypto";
import { createWriteStream, lstatSync, rmSync, statSync } from "node:fs";
import { link, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { codeOf } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError, safeName } from "../../text/files.js";
import { usageError } from "./arguments.js";

function taken(path: string): Error {
  return usageError(
    `${quoted(path)} exists already. Name another place with -o, or overwrite it with --force.`,
  );
}

const exists = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** Unlike rename, link fails if the name has been taken meanwhile. */
async function putInPlace(partial: string, path: string): Promise<void> {
  try {
    await link(partial, path);
  } catch (error) {
    if (codeOf(error) === "EEXIST" || exists(path)) throw taken(path);
    // Some file systems have no hard links.
    await rename(partial, path);
  }
}

/** The file appears whole under its name, or not at all. */
async function saveWhole(bytes: AsyncIterable<Buffer>, path: string, force: boolean): Promise<void> {
  if (!force && exists(path)) throw taken(path);
  const partial = join(dirname(path), `.rdma-chat-${randomBytes(6).toString("hex")}.part`);
  const discard = () => rmSync(partial, { force: true });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => {
      discard();
      process.kill(process.pid, signal);
    });
  }
  const file = createWriteStream(partial, { flags: "wx", highWaterMark: 1 << 20 });
  await new Promise((resolve, reject) => file.once("open", resolve).once("error", reject));
  try {
    await pipeline(bytes, file);
    await (force ? rename(partial, path) : putInPlace(partial, path));
  } finally {
    discard();
  }
}

/** Saves under the sender's name in the current folder, or where the user said. Gives the path. */
export async function save(
  bytes: AsyncIterable<Buffer>,
  { name, output, force }: { name: string; output: string | undefined; force: boolean },
): Promise<string> {
  let path = output ?? safeName(name);
  try {
    const there = output === undefined ? undefined : statSync(output, { throwIfNoEntry: false });
    if (there?.isDirectory() || output?.endsWith("/")) path = join(path, safeName(name));
    // A pipe or a device such as /dev/null is written to, never replaced.
    if (there?.isFIFO() || there?.isCharacterDevice()) await pipeline(bytes, createWriteStream(path));
    else await saveWhole(bytes, path, force);
    return path;
  } catch (error) {
    throw fileError("write", path, error);
  }
}
