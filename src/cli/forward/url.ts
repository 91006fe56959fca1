import { createReadStream } from "node:fs";
import { homedir } from "node:os";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";

async function readValue(value: string): Promise<{ text: string; source: string }> {
  const [, kind, name = ""] = /^(env|file):(.*)$/s.exec(value) ?? [];
  if (kind === undefined) return { text: value, source: "its value" };
  if (kind === "env") {
    // A shell may have put the URL itself here, so the name is shown only if it is one.
    if (!/^\w+$/.test(name)) throw usageError("Write the name of a variable after env:, with no $.");
    if (!process.env[name]) throw usageError(`The variable ${name} is empty or not set.`);
    return { text: process.env[name], source: `the text of $${name}` };
  }
  // A shell does not expand the ~ in file:~/url.
  const bytes = await buffer(
    createReadStream(
      name.replace(/^~(?=\/)/, () => homedir()),
      { end: limits.forwardUrlBytes },
    ),
  ).catch((error) => {
    throw fileError("read", name, error);
  });
  return { text: legacyHookDecode(bytes), source: `the text of ${quoted(name)}` };
}

/** Reads a URL that is given as it is, as `file:PATH` or as `env:NAME`. No error repeats it, because it may be a secret. */
export async function readUrl(service: string, value: string): Promise<URL> {
  const { text, source } = await readValue(value);
  if (Buffer.byteLength(text) > limits.forwardUrlBytes)
    throw usageError(
      `--${service} takes a URL of at most ${limits.forwardUrlBytes} bytes, and ${source} is longer.`,
    );
  const typed = text.trim();
  if (!/^https?:\/\/\S+$/i.test(typed) || !URL.canParse(typed)) {
    throw usageError(
      `--${service} takes one URL that starts with https:// or http://, and ${source} is not one.\nTo keep a URL off the command line, write file:PATH or env:NAME.`,
    );
  }
  const url = new URL(typed);
  if (service !== "ntfy") return url;
  url.pathname = url.pathname.replace(/\/$/, "");
  if (/\/[\w-]{1,64}$/.test(url.pathname)) return url;
  throw usageError(
    "An ntfy URL ends with its topic, which has 1 to 64 letters, digits, dashes or underscores.",
  );
}
