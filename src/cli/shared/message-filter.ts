import { setFlagsFromString } from "node:v8";
import type { Message } from "../../client/index.js";
import { messageOf } from "../../errors.js";
import { splitSender } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { usageError } from "./arguments.js";

function compile(source: string, ignoreCase: boolean): RegExp {
  // Others write the text. Where it can, V8 then finishes a runaway match in linear time.
  setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");
  // Unicode mode refuses everyday escapes such as \-, so it is only for patterns that need it.
  const unicode = /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source);
  try {
    return new RegExp(source, `${unicode ? "u" : ""}${ignoreCase ? "i" : ""}`);
  } catch (error) {
    const why = messageOf(error).split(": ").at(-1)?.toLowerCase();
    throw usageError(`--match takes a JavaScript regular expression, and ${quoted(source)} is none: ${why}.`);
  }
}

/** `alice`, `@alice`, `alice@node1` or `node1:`. */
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

export function makeFilter({ match, from, via, ...options }: FilterOptions): (message: Message) => boolean {
  if (from?.includes("")) throw usageError("--from is empty. Is a shell variable unset?");
  const pattern = match === undefined ? undefined : compile(match, options["ignore-case"] === true);
  return (message) => {
    // Another cluster's alice is not this one's, so --from alone never takes an imported message.
    if ((from || via !== undefined) && message.via !== via?.toLowerCase()) return false;
    if (from && !from.some((wanted) => isSender(wanted, message.from))) return false;
    return !pattern || (!message.deleted && pattern.test(message.text));
  };
}
