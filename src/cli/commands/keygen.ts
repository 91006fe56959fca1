import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";

const keyBytes = 32;

export function writeNewKey(path: string): void {
  let fd: number | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    fd = openSync(path, "wx", 0o600);
    writeFileSync(fd, `${randomBytes(keyBytes).toString("base64")}\n`);
    fsyncSync(fd);
    closeSync(fd);
  } catch (error) {
    if (fd !== undefined) rmSync(path, { force: true });
    if (codeOf(error) !== "EEXIST") throw fileError("write", path, error);
    throw usageError(`${quoted(path)} exists already, and a key is never overwritten. Name another file.`);
  }
}

export default defineCommand({
  operands: "FILE",
  details: "The file gets mode 0600, and is never overwritten. Copy it to every node.",
  options: {},
  examples: ["sudo rdma-chat keygen /etc/rdma-chat/cluster.key", "rdma-chat keygen ~/cluster.key"],
  async run({ operands: [path = ""] }) {
    writeNewKey(path);
    if (process.stderr.isTTY)
      process.stderr.write(`Made ${quoted(path)}. Copy it to every node, and keep it secret.\n`);
  },
});
