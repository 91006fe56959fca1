import { z } from "zod";
import { limits } from "../../limits.js";
import { markPattern, type Position } from "../model/position.js";

const count = z.int().nonnegative();

export const positionSchema = z.object({
  marks: z
    .array(z.string().regex(markPattern))
    .max(limits.positionLogs)
    .describe(
      "For each log, the last message that the reader has had: its `order`, and then its `id` from the dash on.",
    ),
  floor: count.describe(
    "In a log with no mark, messages up to this time count as had. Like `began` and `upToDate`, it is in microseconds since 1970.",
  ),
  node: z.string().max(255).describe("The node on which the subscription began."),
  began: count.describe("On any other node, messages for one node from before this time count as had."),
  upToDate: count.describe(
    "When the reader was last up to date. A node that has since pruned later messages answers `bad_cursor`.",
  ),
  since: z.int().describe("The subscription's `since` in milliseconds since 1970, or 0."),
  cursor: z
    .string()
    .max(64)
    .describe("The cursor of the last message, or of the last answer to `subscribe` if that came later."),
}) satisfies z.ZodType<Position>;
