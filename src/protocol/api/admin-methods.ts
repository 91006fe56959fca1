import { z } from "zod";
import { limits } from "../../limits.js";
import { adminActionSchema, blockSchema } from "./admin-results.js";

// The methods that only an administrator may call. They are part of `methods`.

const user = z.string().max(512).describe("A login name, with or without an `@` before it.");

export const adminMethods = {
  "admin.block": {
    does: "Refuses a user's sends, edits, uploads and imports on every node, and suspends their tokens. It replaces any earlier block of that user. Like every `admin` method, it fails with `forbidden` unless you are an administrator.",
    params: z.strictObject({
      user,
      forMs: z
        .int()
        .min(1)
        .max(limits.blockMs)
        .optional()
        .describe("Ends the block after this many milliseconds."),
    }),
    result: blockSchema.extend({
      warning: z.string().optional().describe("A reason to doubt that this is the user whom you meant."),
    }),
  },
  "admin.unblock": {
    does: "Lifts a user's block on every node.",
    params: z.strictObject({ user }),
    result: z.object({ user: z.string(), wasBlocked: z.boolean() }),
  },
  "admin.blocks": {
    does: "Lists the blocks that are in force.",
    params: z.strictObject({}),
    result: z.object({ blocks: z.array(blockSchema) }),
  },
  "admin.log": {
    does: "Lists what administrators have done on all nodes, oldest first.",
    params: z.strictObject({
      limit: z
        .int()
        .min(1)
        .max(limits.adminRows)
        .optional()
        .describe("Returns only this many of the newest. The default is 1,000."),
    }),
    result: z.object({
      actions: z.array(adminActionSchema),
      more: z.boolean().describe("Whether there are older ones."),
    }),
  },
} as const;
