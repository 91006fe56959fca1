import { setFlagsFromString } from "node:v8";
import type { Message } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { messageOf } from "../../errors.js";
import { splitSender } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { rejectEmpty } from "./option-values.js";

function compilePattern(source: string, ignoreCase: boolean): RegExp {
  // Other people write the text. With this flag V8 finishes a runaway match in linear time, where it can.
  setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");
  // Unicode mode rejects everyday escapes such as \-, so use it only for the patterns that need it.
  const unicode = /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source);
  try {
    return new RegExp(source, `${unicode ? "u" : ""}${ignoreCase ? "i" : ""}`);
  } catch (error) {
    const reason = messageOf(error).split(": ").at(-1)?.toLowerCase();
    throw usageError(
      `--match takes a JavaScript regular expression, and ${quoted(source)} is not valid: ${reason}.`,
    );
  }
}

/** `wanted` may be `alice`, `@alice`, `alice@node1` or `node1:`. */
function isSender(wanted: string, from: string): boolean {
  const { user, node } = splitSender(from);
  if (wanted.endsWith(":")) return wanted.toLowerCase() === `${node}:`;
  const named = splitSender(wanted);
  return (
    wanted === user || wanted === `@${user}` || (named.user === user && named.node.toLowerCase() === node)
  );
}

export interface FilterOptions {
  match?: string;
  "ignore-case"?: true;
  from?: string[];
  via?: string;
}

export function createFilter({ match, from, via, ...options }: FilterOptions): (message: Message) => boolean {
  for (const sender of from ?? []) rejectEmpty("--from", sender);
  const pattern = match === undefined ? undefined : compilePattern(match, options["ignore-case"] === true);
  return (message) => {
    // Another cluster's alice is a different person, so --from without --via never matches a bridged message.
    if ((from || via !== undefined) && message.via !== via?.toLowerCase()) return false;
    if (from && !from.some((wanted) => isSender(wanted, message.from))) return false;
    return !pattern || (!message.deleted && pattern.test(message.text));
  };
}
