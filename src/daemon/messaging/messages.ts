import { ChatError } from "../../errors.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { quoted } from "../../text/display.js";
import type { Parts } from "../api/handlers.js";
import type { Stored } from "../store/log/entries.js";
import { View } from "./visibility.js";

/** One answer for what does not exist and for what is hidden, so that neither can be told from the other. */
export function notFound(id: string): ChatError {
  const hint = parseMessageId(id) ? "It may not have arrived, or was pruned." : "`history --json` shows ids.";
  return new ChatError("not_found", `There is no message ${quoted(id)} here. ${hint}`);
}

export function visibleEntry({ store, replica }: Parts, id: string, reader: Reader): Stored {
  replica.flush();
  const stored = store.messages.find(id);
  if (stored && new View(reader).takes(stored.thread)) return stored;
  throw notFound(id);
}

/** The id of a revision stands for its original. */
export function visibleOriginal(parts: Parts, id: string, reader: Reader): Stored {
  const original = parts.store.messages.originalOf(visibleEntry(parts, id, reader));
  if (original && new View(reader).takes(original.thread)) return original;
  throw notFound(id);
}
