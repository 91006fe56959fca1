import { existsSync } from "node:fs";
import { join } from "node:path";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { contentLines, type ReadText } from "./text-file.js";

const keyFileName = "cluster.key";
const shortestKeyBytes = 16;

function refuse(message: string): never {
  throw new ChatError("invalid", message);
}

/** An error never shows the line: it may be a key with one slip in it. */
function parseKey(text: string, place: string): Buffer {
  const key = Buffer.from(text, "base64");
  // Node's decoder skips what it does not know, which would turn a slip into another key.
  if (!/^[\w+/-]+={0,2}$/.test(text)) {
    refuse(`${place}: This is not a base64 key. Make one with: rdma-chat keygen FILE`);
  }
  if (key.length < shortestKeyBytes || key.length > limits.keyBytes) {
    refuse(
      `${place}: This key has ${key.length} bytes, not ${shortestKeyBytes} to ${limits.keyBytes}. Make one with: rdma-chat keygen FILE`,
    );
  }
  return key;
}

function credentialPath(): string | null {
  const folder = process.env.CREDENTIALS_DIRECTORY;
  return folder ? join(folder, keyFileName) : null;
}

/** The key that systemd handed over, else the one beside the default config. It may not exist. */
export function defaultKeyPath(configDir: string): string {
  const credential = credentialPath();
  return credential && existsSync(credential) ? credential : join(configDir, keyFileName);
}

/** Gives no keys only for an empty credential, which is how a unit says that the key is optional. */
export async function readKeys(path: string, read: ReadText): Promise<Buffer[]> {
  const { text, mode } = await read(path, "key file");
  const name = escapeControls(path);
  // systemd guards a credential by its folder and an ACL, whatever the file's mode says.
  const isCredential = path === credentialPath();
  const lines = contentLines(text);
  if (lines.length === 0 && isCredential) return [];
  if (mode & 0o006 && !isCredential) {
    refuse(`Every user can ${mode & 0o004 ? "read" : "change"} the key file ${name}. Run: chmod 600 ${name}`);
  }
  if (lines.length === 0) refuse(`The key file ${name} holds no key. Make one with: rdma-chat keygen FILE`);
  if (lines.length > limits.keys) refuse(`The key file ${name} holds more than ${limits.keys} keys.`);
  return lines.map(({ number, content }) => parseKey(content, `${name}:${number}`));
}
