import { usageError } from "../../command-line.js";
import { quoted } from "../../text/display.js";

/** Reads the operands `[add|remove ITEM...]` of a command that keeps a list. `noun` is what an item is called. */
export function parseListChange(
  [action, ...items]: string[],
  noun: string,
  most: { items: number; length: number },
): { add?: string[]; remove?: string[] } {
  if (action === undefined) return {};
  if (items.length === 0) throw usageError(`Give at least one ${noun} to ${action}.`);
  if (items.length > most.items) throw usageError(`Give at most ${most.items} ${noun}s.`);
  const long = items.find((item) => item.length > most.length);
  if (long)
    throw usageError(`A ${noun} may have at most ${most.length} characters, and ${quoted(long)} has more.`);
  return { [action]: items };
}
