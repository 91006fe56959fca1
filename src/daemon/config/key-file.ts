import { existsSync } from "node:fs";
import { join } from "node:path";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { configError } from "./errors.js";
import { contentLines, type ReadText } from "./text-file.js";

export const keyFileName = "cluster.key";
const minKeyBytes = 16;

/** Errors never show the line, because it may be the real key with one typing mistake. */
function parseKey(text: string, location: string): Buffer {
  const key = Buffer.from(text, "base64");
  // Node's decoder skips unknown characters, which would silently turn a mistyped key into a different one.
  if (!/^[\w+/-]+={0,2}$/.test(text)) {
    throw configError(`${location}: This is not a base64 key. Make one with: rdma-chat keygen FILE`);
  }
  if (key.length < minKeyBytes || key.length > limits.keyBytes) {
    throw configError(
      `${location}: This key has ${key.length} bytes, but a key needs ${minKeyBytes} to ${limits.keyBytes}. Make one with: rdma-chat keygen FILE`,
    );
  }
  return key;
}

/** Where systemd is too old to have credentials, the unit makes a folder like theirs. */
function credentialPath(): string | null {
  const folder = process.env.CREDENTIALS_DIRECTORY || process.env.RDMA_CHAT_CREDENTIALS_DIRECTORY;
  return folder ? join(folder, keyFileName) : null;
}

/** Prefers systemd's credential to the key file in the config folder. The file may not exist. */
export function defaultKeyPath(configDir: string): string {
  const credential = credentialPath();
  return credential && existsSync(credential) ? credential : join(configDir, keyFileName);
}

/** Returns at least one key, except for an empty credential: the unit supplies one when the key file is missing. */
export async function readKeys(path: string, read: ReadText): Promise<Buffer[]> {
  const { text, mode } = await read(path, "key file");
  const name = escapeControls(path);
  // systemd protects a credential with its folder and an ACL, whatever the file's mode says.
  const isCredential = path === credentialPath();
  const lines = contentLines(text);
  if (lines.length === 0 && isCredential) return [];
  if (mode & 0o006 && !isCredential) {
    throw configError(
      `Every user can ${mode & 0o004 ? "read" : "change"} the key file ${name}. Run: chmod 600 ${name}`,
    );
  }
  if (lines.length === 0)
    throw configError(`The key file ${name} holds no key. Make one with: rdma-chat keygen FILE`);
  if (lines.length > limits.keys)
    throw configError(`The key file ${name} holds more than ${limits.keys} keys.`);
  return lines.map(({ number, content }) => parseKey(content, `${name}:${number}`));
}
