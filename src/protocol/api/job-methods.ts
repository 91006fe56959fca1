import { z } from "zod";
import { limits } from "../../limits.js";
import { levelSchema } from "../model/message.js";
import { id, onceKey, tags, target, title } from "./parameters.js";

// The methods for heartbeats and for messages that are sent later.

const name = z.string().min(1).max(limits.heartbeatNameLength);

export const heartbeatSchema = z.object({
  to: z.string(),
  name: z.string(),
  state: z.enum(["ok", "missed"]).describe("It is `missed` once a node has sent the alert."),
  withinMs: z.int(),
  leftMs: z.int().describe("How long this node will still wait for the next call."),
  node: z.string().describe("The node that took the last call."),
  time: z.string().describe("When it took that call, by its own clock."),
});

export const scheduledSchema = z.object({
  id: z.string().describe("The id to cancel it by. The message gets another id when it is sent."),
  at: z.string(),
  to: z.string(),
  text: z.string(),
  level: levelSchema,
  title: z.string().optional(),
  tags: z.array(z.string()).optional(),
  replyTo: z.string().optional(),
  error: z.string().optional().describe("Set if it is due and was refused. The daemon keeps trying."),
});

export type Heartbeat = z.infer<typeof heartbeatSchema>;
export type Scheduled = z.infer<typeof scheduledSchema>;

export const jobMethods = {
  heartbeat: {
    does: "Starts or renews a heartbeat. If it is not renewed in time, some node sends an error to the target, as you. A later call reports the recovery.",
    params: z.strictObject({
      to: target.describe("A room, a person or a group."),
      name: name.describe("Together with your user and the target, this identifies the heartbeat."),
      withinMs: z.int().min(limits.shortestHeartbeatMs).max(limits.longestHeartbeatMs),
      keepMs: z
        .int()
        .min(0)
        .max(limits.longestHeartbeatMs)
        .optional()
        .describe("How long to remember it after it is missed, plus about a day. The default is 30 days."),
    }),
    result: z.object({
      watched: z
        .boolean()
        .optional()
        .describe(
          "Whether this node has a link to another that can watch it. A send-only token is not told.",
        ),
      warning: z.string().optional().describe("On the first call, a note that the target may be mistyped."),
    }),
  },
  "heartbeat.done": {
    does: "Ends a heartbeat. Ending it twice is not an error.",
    params: z.strictObject({ to: target, name }),
    result: z.object({
      known: z
        .boolean()
        .optional()
        .describe("Whether this node knew the heartbeat. A send-only token is not told."),
    }),
  },
  heartbeats: {
    does: "Lists your heartbeats that have not ended, from every node.",
    params: z.strictObject({}),
    result: z.object({ heartbeats: z.array(heartbeatSchema) }),
  },
  schedule: {
    does: "Stores a message on this node, and sends it once when this node's wall clock reaches its time. Give one of `at` and `inMs`. The other parameters are those of `send`.",
    params: z.strictObject({
      to: target,
      text: z.string(),
      at: z.iso.datetime({ offset: true }).optional().describe("It must not be in the past."),
      inMs: z.int().nonnegative().optional(),
      level: levelSchema.optional(),
      title,
      tags,
      replyTo: id.optional(),
      once: onceKey
        .optional()
        .describe("If a message with this key is waiting for the same target, you get that one back."),
    }),
    result: scheduledSchema,
  },
  scheduled: {
    does: "Returns a page of your messages that wait on this node, soonest first.",
    params: z.strictObject({
      skip: z.int().nonnegative().optional().describe("Leaves out this many at the start."),
    }),
    result: z.object({ messages: z.array(scheduledSchema), more: z.boolean() }),
  },
  "scheduled.cancel": {
    does: "Cancels one of your messages that wait on this node, and returns it.",
    params: z.strictObject({ id }),
    result: scheduledSchema,
  },
} as const;
