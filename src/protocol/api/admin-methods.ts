import { z } from "zod";
import { limits } from "../../limits.js";
import { adminActionSchema, blockSchema, usageFiguresSchema } from "./admin-results.js";

// The methods that only an administrator may call. They are part of `methods`.

const user = z.string().max(512).describe("A login name, with or without an `@` before it.");

const instant = z.iso.datetime({ offset: true });

export const adminMethods = {
  "admin.delete": {
    does: "Erases anyone's messages, with their edits and their files, on every node. If some are not on this node, it erases the others and then fails with `not_found`, with the ids in `data.missing` and `data.deleted`. Like every `admin` method, it fails with `forbidden` unless you are an administrator.",
    params: z.strictObject({ ids: z.array(z.string().max(64)).min(1).max(limits.adminIds) }),
    result: z.object({
      deleted: z
        .array(z.string())
        .describe("The ids that you gave, including any that had been erased before."),
    }),
  },
  "admin.deleteFrom": {
    does: "Erases one sender's messages in rooms, on every node. It answers when it has finished, and stops early if the connection closes.",
    params: z.strictObject({
      from: z
        .string()
        .min(1)
        .max(512)
        .describe("`alice`, `alice@node1`, or `node1:` for everyone on a node."),
      via: z
        .string()
        .max(255)
        .optional()
        .describe("The bridged cluster that the sender is in. Without it, no imported message matches."),
      to: z.string().max(512).optional().describe("A room. The default is every room."),
      since: instant.optional(),
      until: instant.optional(),
      dryRun: z.boolean().optional().describe("Counts the messages, and erases nothing."),
      through: z.string().max(64).optional().describe("Leaves out messages that arrived after this cursor."),
    }),
    result: z.object({
      count: z.int().describe("How many messages were erased, or would be."),
      cursor: z.string().describe("After a dry run, pass this as `through` to erase only what was counted."),
    }),
  },
  "admin.usage": {
    does: "Adds up what this node stores, by user and by room. Direct and group messages count only towards their sender.",
    params: z.strictObject({
      sort: z
        .enum(["bytes", "messages", "rate"])
        .optional()
        .describe("Puts the highest first. The default is `bytes`, which includes files."),
      limit: z
        .int()
        .min(1)
        .max(limits.adminRows)
        .optional()
        .describe("The most users to return, and the most rooms. The default is 1,000."),
    }),
    result: z.object({
      users: z.array(
        z.object({
          user: z.string().describe("All imported messages are listed under `:imports`."),
          ...usageFiguresSchema.shape,
        }),
      ),
      rooms: z.array(z.object({ room: z.string(), ...usageFiguresSchema.shape })),
      more: z.boolean().describe("Whether `limit` left any out."),
    }),
  },
  "admin.forget": {
    does: "Makes every node drop these retired nodes, and erase the messages that it had queued for them. If one is unknown or is linked to this node, none is forgotten.",
    params: z.strictObject({ nodes: z.array(z.string().max(255)).min(1).max(limits.adminIds) }),
    result: z.object({
      nodes: z.array(
        z.object({
          node: z.string(),
          dropped: z.int().describe("How many messages this node had queued for it."),
          configured: z
            .boolean()
            .describe("Whether this node's settings still name it as a peer, so that it is still dialled."),
        }),
      ),
    }),
  },
  "admin.block": {
    does: "Refuses a user's sends, edits, uploads and imports on every node, and suspends their tokens. It replaces any earlier block of that user.",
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
