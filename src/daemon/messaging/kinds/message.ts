import { z } from "zod";
import { originalKind } from "../../../protocol/model/entry.js";
import type { EntryKind } from "./entry-kind.js";

/** An original message. It has no projection, because history reads it straight from the log. */
export const messageKind: EntryKind = {
  code: originalKind,
  // Release 0.1.0 shows a `ref` on a message as `replaces`, so any other link to a message must go in `extra`.
  schema: z.object({ ref: z.null(), text: z.string() }),
  erasedWithOriginal: true,
  // Any user may write to any target.
  checkWrite() {},
  mayRead: () => true,
};
