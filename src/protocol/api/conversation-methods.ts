import { z } from "zod";
import { limits } from "../../limits.js";
import { messageSchema } from "../model/message.js";
import { senderLength } from "../model/senders.js";
import { id, target } from "./parameters.js";

// The methods for reactions, topics, mentions and what a user wants to hear of.

const words = z.array(z.string().max(limits.highlightLength)).max(limits.highlightWords).optional();
const senders = z.array(z.string().max(senderLength)).max(limits.ignoredSenders).optional();

export const conversationMethods = {
  react: {
    does: "Adds your reaction to a message, or takes it back, and returns the message as `history` shows it. Doing either twice changes nothing.",
    params: z.strictObject({
      id,
      emoji: z
        .string()
        .max(limits.emojiLength)
        .describe("One emoji, or a short name such as `:+1:` or `eyes`."),
      remove: z.boolean().optional(),
    }),
    result: messageSchema,
  },
  topic: {
    does: "Returns the topic of a room or a group, or sets it. Whoever may send there may do both.",
    params: z.strictObject({
      to: target,
      text: z
        .string()
        .max(limits.topicLength)
        .optional()
        .describe("The new topic, which is one line. An empty text removes the topic."),
    }),
    result: z.object({
      to: z.string(),
      topic: z.string().nullable(),
      by: z.string().nullable().describe("Who set it, as `user@node`."),
      time: z.string().nullable(),
    }),
  },
  mentions: {
    does: "Returns a page of the messages that name you, have one of your highlight words or answer you, from all conversations and oldest first. Give at most one of `before`, `after`, `oldest` and `last`, which work as they do for `history`.",
    params: z.strictObject({
      unread: z.boolean().optional().describe("Returns only those that you have not read."),
      limit: z.int().min(1).max(limits.pageMessages).optional().describe("The default is 50."),
      before: id.optional(),
      after: id.optional(),
      oldest: z.boolean().optional(),
      last: z.int().min(1).optional(),
      since: z.iso.datetime({ offset: true }).optional(),
    }),
    result: z.object({ messages: z.array(messageSchema), more: z.boolean(), cursor: z.string() }),
  },
  "mentions.read": {
    does: `Marks some mentions as read on every node, and leaves the rest of their conversations unread. The last ${limits.seenMentions} are remembered.`,
    params: z.strictObject({ ids: z.array(id).max(limits.seenMentions) }),
    result: z.strictObject({}),
  },
  unread: {
    does: "Takes the ids of messages, and returns those that you have not read on any node. It leaves out a message that is deleted, or that you cannot see.",
    params: z.strictObject({ ids: z.array(id).max(limits.pageMessages) }),
    result: z.object({ ids: z.array(z.string()) }),
  },
  highlight: {
    does: "Returns your highlight words, after any changes. They ignore letter case, and are in effect on every node.",
    params: z.strictObject({ add: words, remove: words }),
    result: z.object({ words: z.array(z.string()) }),
  },
  ignore: {
    does: "Returns the senders that you ignore, after any changes. Their messages are neither unread nor mentions, on any node. `history` and `subscribe` still give them.",
    params: z.strictObject({
      add: senders.describe("Senders are written as for `history`."),
      remove: senders,
    }),
    result: z.object({ senders: z.array(z.string()) }),
  },
} as const;
