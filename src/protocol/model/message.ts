import { z } from "zod";

// A message as clients see it. zod is slow to load, so where start-up time matters, import only the types.

export const levelSchema = z.enum(["info", "warn", "error"]);
const timeSchema = z.string();

export const fileSchema = z.object({
  name: z.string().describe("The name that the sender gave the file. Never use it as a path."),
  size: z.int().nonnegative(),
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
});

export const messageSchema = z.object({
  id: z.string().describe("The message's id, which is the same on every node."),
  cursor: z.string().describe("The message's position in this node's order of arrival."),
  time: timeSchema.describe("When it was sent, by the sender's clock."),
  from: z.string(),
  to: z.string(),
  text: z.string(),
  level: levelSchema,
  order: z
    .string()
    .optional()
    .describe(
      "Sorting by it, as plain strings, gives the order that all nodes share. Release 0.1.0 omits it.",
    ),
  title: z.string().optional(),
  tags: z.array(z.string()).optional(),
  replyTo: z.string().optional().describe("The id of the message that this one answers."),
  replyToUser: z
    .string()
    .optional()
    .describe("The user who sent that message. It is left out if that message was imported."),
  reactions: z
    .record(z.string(), z.array(z.string()))
    .optional()
    .describe("In history, who has reacted with each emoji, as `user@node`. It is left out if nobody has."),
  reaction: z
    .object({ id: z.string(), emoji: z.string(), removed: z.literal(true).optional() })
    .optional()
    .describe(
      "In a subscription with `reactions`, set if this is not a message but a reaction to the message `id`.",
    ),
  unread: z.literal(true).optional().describe("In `mentions`, set if you have not read the message."),
  replaces: z.string().optional().describe("On an edit or a delete, the id of the original message."),
  deleted: z.literal(true).optional().describe("Set if the text and the file have been erased."),
  deletedBy: z
    .string()
    .optional()
    .describe("The administrator who erased it, as `user@node`. It is left out if the sender did."),
  deletedBefore: z
    .int()
    .optional()
    .describe("In history with `fold`, how many erased messages just before this one were left out."),
  edited: timeSchema.optional().describe("In history, the time of the edit whose text is shown."),
  via: z
    .string()
    .optional()
    .describe("The cluster that the message was imported from. Its sender is not a user of this cluster."),
  file: fileSchema.optional(),
  duplicate: z
    .literal(true)
    .optional()
    .describe(
      "Set if the once-key was used before. Nothing new was stored, and this is the earlier message.",
    ),
  count: z
    .int()
    .optional()
    .describe(
      "In the answer to a `send` with `more`, how many messages were stored. This is the first, and the numbers at the end of their ids count on from it.",
    ),
  warning: z
    .string()
    .optional()
    .describe(
      "In the answer to `send`, a note for the sender: the message may not reach the person meant, or the rate limit delayed it.",
    ),
});

export type Level = z.infer<typeof levelSchema>;
export type FileInfo = z.infer<typeof fileSchema>;
export type Message = z.infer<typeof messageSchema>;

// The messages of a batch share their millisecond, and formatting it costs as much as the rest of a message.
let lastFormatted = { time: 0, iso: new Date(0).toISOString() };

export function isoTime(time: number): string {
  if (time !== lastFormatted.time) lastFormatted = { time, iso: new Date(time).toISOString() };
  return lastFormatted.iso;
}
