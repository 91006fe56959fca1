import type { Message } from "../../client/index.js";
import { isSender } from "../../protocol/model/names.js";
import { visibleText } from "../../text/terminal-output.js";
import { rejectEmpty } from "./option-values.js";
import { warn } from "./output.js";
import { createMatcher } from "./pattern.js";

export interface FilterOptions {
  match?: string;
  "ignore-case"?: true;
  from?: string[];
  via?: string;
}

/** `deadline` is the value of `performance.now()` at which --match has to stop. */
export function createFilter(
  { match, from, via, ...options }: FilterOptions,
  deadline = Number.POSITIVE_INFINITY,
): (message: Message) => boolean {
  for (const sender of from ?? []) rejectEmpty("--from", sender);
  const matcher =
    match === undefined ? undefined : createMatcher(match, options["ignore-case"] === true, deadline);
  return (message) => {
    // Another cluster's alice is a different person, so --from without --via never matches a bridged message.
    if ((from || via !== undefined) && message.via !== via?.toLowerCase()) return false;
    if (from && !from.some((wanted) => isSender(wanted, message.from))) return false;
    if (!matcher) return true;
    const matched = !message.deleted && matcher(visibleText(message.text));
    if (matched === null && performance.now() < deadline)
      warn(
        `Skipped message ${message.id}, because --match took too long on it. Try a pattern with fewer repeats.`,
      );
    return matched === true;
  };
}
