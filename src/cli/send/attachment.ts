import { open } from "node:fs/promises";
import { basename } from "node:path";
import type { Client } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { formatBytes } from "../../text/units.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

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
      `${quoted(path)} is a folder. Send it as an archive: tar cz FOLDER | rdma-chat send TARGET --file - --name NAME.tgz`,
    );
  }
  if (stats.size > limits.fileBytes) {
    const text = `${quoted(path)} is over ${formatBytes(limits.fileBytes)}, which is the limit for a file. Split it, or send its path.`;
    throw new ChatError("too_large", text);
  }
  // Files in /proc and /sys report a made-up size and no blocks, so they are read to their end.
  // A log that is still growing is sent up to its present size.
  const size =
    stats.isFile() && (stats.blocks > 0 || stats.size > 65_536) && stats.size > 0 ? stats.size : undefined;
  return { bytes: handle.createReadStream({ highWaterMark: 512 * 1024, end: size && size - 1 }), size };
}

/** Opens the file before connecting, so that a wrong path is reported before anything else happens. */
export async function openAttachment(path: string, name = path === "-" ? "stdin" : basename(path)) {
  const throwReadError = (error: unknown): never => {
    throw fileError("read", path, error);
  };
  const { bytes, size } = await openSource(path).catch(throwReadError);
  return {
    async upload(client: Client, to: string): Promise<{ upload: string; name: string }> {
      await withDaemonTimeout(client.call("resolve", { to }));
      const bar = new ProgressBar();
      const onProgress = (sent: number) => bar.update("sending", sent, size);
      const upload = await client
        .upload(bytes, { size, onProgress })
        .catch(throwReadError)
        .finally(() => bar.clear());
      return { upload, name };
    },
  };
}
