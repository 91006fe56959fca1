import { z } from "zod";

// The records that the administration methods answer with.

export const blockSchema = z.object({
  user: z.string(),
  by: z.string().describe("The administrator who blocked the user, as `user@node`."),
  time: z.string().describe("When the block began."),
  until: z.string().nullable().describe("When the block ends, or null if it lasts until it is lifted."),
});

export const adminActionSchema = z.object({
  time: z.string().describe("When it was done, by the clock of `node`."),
  user: z.string().describe("The administrator."),
  node: z.string().describe("The node on which they did it."),
  action: z
    .string()
    .describe(
      "One of `delete`, `block`, `unblock`, `usage`, `forget`, `backup`, `sweep`, and `revoke` for other people's tokens. Later releases may add more.",
    ),
  subject: z
    .string()
    .describe("What it was done to, such as a user, some nodes or the ids of messages. It may be empty."),
  count: z.int().optional().describe("How many messages a `delete` or a `forget` erased."),
});

export const usageFiguresSchema = z.object({
  messages: z.int().describe("How many messages are stored and not erased."),
  bytes: z.int().describe("What they and their edits count against `retain-size`."),
  fileBytes: z.int().describe("The size of the files that they name, whether or not this node has a copy."),
  lastMinute: z.int().describe("How many messages and edits reached this node in the last minute."),
  lastHour: z.int().describe("The same for the last hour."),
});

export type UsageFigures = z.infer<typeof usageFiguresSchema>;
export type Block = z.infer<typeof blockSchema>;
export type AdminAction = z.infer<typeof adminActionSchema>;
