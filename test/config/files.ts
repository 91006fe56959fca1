import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseFlags } from "../../src/daemon/config/flags.js";
import { loadConfig } from "../../src/daemon/config/load.js";
import { tempDir } from "../support/cleanup.js";

export function fileWith(
  content: string | Buffer,
  { name = "file", dir = tempDir(), mode = 0o600 } = {},
): string {
  const path = join(dir, name);
  writeFileSync(path, content);
  chmodSync(path, mode);
  return path;
}

/** What the daemon would run with, with a folder of the test's in place of /etc/rdma-chat. */
export async function load(args: string[], configDir = tempDir()) {
  return loadConfig({ ...parseFlags(args), configDir });
}

export function loadToml(text: string | Buffer, ...args: string[]) {
  return load(["--config", fileWith(text, { name: "config.toml" }), ...args]);
}

/** The same lines, as other editors and systems save them. */
export const savedAs: [string, (text: string) => string | Buffer][] = [
  ["a BOM", (text) => `\ufeff${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["bare CR", (text) => text.replaceAll("\n", "\r")],
  ["no final newline", (text) => text.trimEnd()],
  ["empty lines", (text) => `\n${text.replaceAll("\n", "\n \n\n")}`],
  ["stray spaces and tabs", (text) => text.replace(/^.+$/gm, " \t$&\t ")],
  ["a BOM on each line, from cat", (text) => text.replace(/^/gm, "\ufeff")],
  ["a Latin-1 comment", (text) => Buffer.from(`# f\xfcr alle\n${text}`, "latin1")],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["UTF-16 with no BOM", (text) => Buffer.from(text, "utf16le")],
  ["big-endian UTF-16 with no BOM", (text) => Buffer.from(text, "utf16le").swap16()],
  ["UTF-16 with CRLF and no BOM", (text) => Buffer.from(text.replaceAll("\n", "\r\n"), "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
];
