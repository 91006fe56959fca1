import { open } from "node:fs/promises";
import { basename } from "node:path";
import type { Client } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { formatBytes } from "../../text/units.js";
import { usageError } from "../shared/arguments.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { answered } from "../shared/timeouts.js";

async function openSource(
  path: string,
): Promise<{ bytes: AsyncIterable<Buffer>; size?: number | undefined }> {
  if (path === "-") {
    if (process.stdin.isTTY) throw usageError("--file - reads stdin, which is a terminal. Pipe the file in.");
    return { bytes: process.stdin };
  }
  const handle = await open(path);
  const stats = await handle.stat();
  if (stats.isDirectory()) {
    throw usageError(
      `${quoted(path)} is a folder. Pack it: tar cz FOLDER | rdma-chat send TARGET --file - --name NAME.tgz`,
    );
  }
  if (stats.size > limits.fileBytes) {
    const text = `${quoted(path)} is over ${formatBytes(limits.fileBytes)}, the most that a file may be. Split it, or send its path.`;
    throw new ChatError("too_large", text);
  }
  // Files in /proc and /sys have a made-up size and no blocks. A log that grows is sent as it is now.
  const size =
    stats.isFile() && (stats.blocks > 0 || stats.size > 65_536) && stats.size > 0 ? stats.size : undefined;
  return { bytes: handle.createReadStream({ highWaterMark: 256 * 1024, end: size && size - 1 }), size };
}

/** Opens a file to send, so that a wrong path shows before anything else is done. */
export async function openAttachment(path: string, name = path === "-" ? "stdin" : basename(path)) {
  const refuse = (error: unknown): never => {
    throw fileError("read", path, error);
  };
  const { bytes, size } = await openSource(path).catch(refuse);
  return {
    async upload(client: Client, to: string): Promise<{ upload: string; name: string }> {
      await answered(client.call("resolve", { to }));
      const bar = new ProgressBar();
      const onProgress = (sent: number) => bar.update("sending", sent, size);
      const upload = await client
        .upload(bytes, { size, onProgress })
        .catch(refuse)
        .finally(() => bar.clear());
      return { upload, name };
    },
  };
}
