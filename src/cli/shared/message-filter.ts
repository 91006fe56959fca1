import type { Level, Message, Params } from "../../client/index.js";
import { isAtLeast } from "../../protocol/model/levels.js";
import { isSender } from "../../protocol/model/names.js";
import { SenderList } from "../../protocol/model/senders.js";
import { visibleText } from "../../text/terminal-output.js";
import type { OptionValues } from "./command.js";
import { rejectEmpty } from "./option-values.js";
import { warn } from "./output.js";
import { createMatcher } from "./pattern.js";

/** The options that `history` and `tail` share. */
export const filterOptions = {
  from: {
    value: "SENDER",
    repeatable: true,
    help: "Show only messages from this sender, such as alice, alice@node1 or node1:. You can repeat this option.",
  },
  via: { value: "CLUSTER", help: "Show only messages bridged from this cluster." },
  level: { value: "info|warn|error", help: "Show only messages of this level or a higher one." },
  "has-file": { help: "Show only messages that have a file." },
  match: { value: "REGEX", help: "Show only messages whose text or title matches." },
  "ignore-case": { short: "i", help: "Ignore letter case in --match." },
} as const;

type FilterOptions = OptionValues<typeof filterOptions>;

/** Returns the part of the filter that the daemon's `history` can apply. */
export function daemonFilterOf(
  options: FilterOptions,
): Pick<Params<"history">, "from" | "level" | "hasFile"> {
  const from = options.via === undefined ? options.from : undefined;
  return { from, level: options.level as Level | undefined, hasFile: options["has-file"] };
}

/** `deadline` is the value of `performance.now()` at which --match has to stop. */
export function createFilter(
  { match, from, via, ...options }: FilterOptions,
  deadline = Number.POSITIVE_INFINITY,
): (message: Message) => boolean {
  for (const sender of from ?? []) rejectEmpty("--from", sender);
  const matcher =
    match === undefined ? undefined : createMatcher(match, options["ignore-case"] === true, deadline);
  const senders = new SenderList(from ?? []);
  const isFromWanted = (message: Message) =>
    via === undefined
      ? !from || senders.includes(message)
      : message.via === via.toLowerCase() && (!from || from.some((wanted) => isSender(wanted, message.from)));
  return (message) => {
    if (!isFromWanted(message) || !isAtLeast(message.level, (options.level ?? "info") as Level)) return false;
    if (options["has-file"] && !message.file) return false;
    if (!matcher) return true;
    const { deleted, reaction, title, text } = message;
    const matched = !deleted && !reaction && ((title && matcher(title)) || matcher(visibleText(text)));
    if (matched === null && performance.now() < deadline)
      warn(
        `Skipped message ${message.id}, because --match took too long on it. Try a pattern with fewer repeats.`,
      );
    return matched === true;
  };
}
