import { z } from "zod";
import { limits, longestTimerMs, onceKeptMs } from "../../limits.js";
import { levelSchema, messageSchema } from "../model/message.js";
import { senderLength } from "../model/senders.js";
import { adminMethods } from "./admin-methods.js";
import { conversationMethods } from "./conversation-methods.js";
import { fabricMethods } from "./fabric-methods.js";
import { jobMethods } from "./job-methods.js";
import { id, onceKey, tags, target, title } from "./parameters.js";
import { positionSchema } from "./position.js";
import {
  conversationSchema,
  peerSchema,
  personSchema,
  portCountersSchema,
  statusSchema,
  transportSchema,
} from "./results.js";
import { tokenMethods } from "./token-methods.js";

// The methods and notifications of the JSON-RPC API. docs/api.md is generated from their descriptions.
// Parameter objects are strict, so that a misspelt parameter is an error instead of being ignored.

const cursor = z.string().max(64);
const instant = z.iso.datetime({ offset: true });
const count = z.int().nonnegative();
const nothing = z.strictObject({});
const timeoutMs = count
  .max(longestTimerMs)
  .optional()
  .describe("How many milliseconds to wait. The default is 30,000.");
const waitFor = z.union([
  z.boolean(),
  z.int().min(1).max(limits.nodes),
  z.array(z.string().max(255)).min(1).max(limits.waitNodes),
]);
const waitMeans =
  "A number waits for that many other nodes, and a list waits for the nodes that it names. `true` waits for the node that the message is addressed to. If it is not for one node, `true` waits for every node that is linked now, or for the first to link if there is none.";

function method<P extends z.ZodType, R extends z.ZodType>(does: string, params: P, result: R) {
  return { does, params, result };
}

export const methods = {
  status: method("Describes the daemon.", nothing, statusSchema),
  send: method(
    "Sends a message, and answers once it is on this node's disk. Messages that are sent on one connection keep their order.",
    z.strictObject({
      to: target,
      text: z
        .string()
        .optional()
        .describe("The text is stored as it is. You can leave it out only if you send a file."),
      more: z
        .array(z.string())
        .max(limits.textsPerSend - 1)
        .optional()
        .describe(
          "The texts of further messages, which directly follow the first and share its other fields. Near a limit only some are stored, so check `count` in the answer and send the rest again. It cannot go with `replace`, `file` or `wait`.",
        ),
      moreOnce: z
        .array(onceKey)
        .max(limits.textsPerSend - 1)
        .optional()
        .describe(
          "A once-key for each text in `more`, which you must give if you give `once`. The batch ends before a key that was used already.",
        ),
      offset: count
        .optional()
        .describe(
          "How many messages the earlier sends with an `offset` have stored on this connection. If that is wrong, nothing is stored, so a batch cannot overtake the rest of one that was cut short.",
        ),
      level: levelSchema.optional(),
      title: title.describe("An edit that has none keeps the message's title."),
      tags: tags.describe("An edit that leaves this out keeps the message's tags."),
      replyTo: id
        .optional()
        .describe("The id of the message to answer. It must be in the same conversation."),
      replace: id
        .optional()
        .describe("The id of a message to edit. It must be your own message, and have the same target."),
      once: onceKey
        .optional()
        .describe(
          "A once-key. If you send to the same target with the same key within 24 hours, nothing is stored and you get the first message back.",
        ),
      producer: z
        .strictObject({ epoch: id, id: z.string().regex(/^[\w-]{1,36}$/), number: z.int().min(1) })
        .optional()
        .describe(
          "Makes a retry safe, as `once` does, but costs less. `epoch` is from the method `epoch`, `id` is a random name such as a UUID, and `number` counts that producer's sends from 1. Repeating its last send gets you the first answer again.",
        ),
      keepOnceMs: count
        .max(onceKeptMs)
        .optional()
        .describe(
          "Makes the once-key or the producer expire sooner. Use it if you give every message a key.",
        ),
      file: z
        .strictObject({ upload: id, name: z.string().min(1) })
        .optional()
        .describe("Attaches an upload that you have finished writing."),
      wait: waitFor
        .optional()
        .describe(`Delays the answer until other nodes have the message on disk. ${waitMeans}`),
      timeoutMs,
    }),
    messageSchema,
  ),
  epoch: method(
    "Returns the epoch to which a new producer belongs. It lasts through restarts of the daemon, and ends with a reboot, a failed fsync, a repair or a restore.",
    nothing,
    z.object({ epoch: z.string() }),
  ),
  wait: method(
    "Waits until other nodes have a message, and its file, on disk.",
    z.strictObject({ id, for: waitFor.optional().describe(waitMeans), timeoutMs }),
    z.object({ nodes: z.array(z.string()).describe("The nodes that are known to have the message.") }),
  ),
  delete: method(
    "Erases one of your own messages, with its edits and its file, on every node.",
    z.strictObject({ id }),
    messageSchema,
  ),
  message: method("Returns one message, as `history` shows it.", z.strictObject({ id }), messageSchema),
  resolve: method(
    "Returns the canonical spelling of a target, or fails with the error that sending to it would cause.",
    z.strictObject({ to: target }),
    z.object({ to: z.string() }),
  ),
  history: method(
    "Returns a page of messages, oldest first, in the order that all nodes share. An edited message keeps its place and shows its newest text. Give at most one of `before`, `after`, `oldest` and `last`. If you give none, you get the newest page.",
    z.strictObject({
      to: target.optional(),
      exact: z
        .boolean()
        .optional()
        .describe(
          "Returns only the conversation that `rooms` lists as `to`. Without it, your own `@name` or node also includes what others sent there.",
        ),
      fold: z
        .boolean()
        .optional()
        .describe(
          `Returns only the newest of ${limits.foldedRun} or more erased messages in a row, with \`deletedBefore\`. It applies to one room or group, without a search, a filter or a period.`,
        ),
      limit: z
        .int()
        .min(1)
        .max(limits.pageMessages)
        .optional()
        .describe("The most messages to return. The default is 50. A page of large texts may hold fewer."),
      before: id.optional().describe("Ends the page just before the message with this id."),
      after: id.optional().describe("Starts the page just after the message with this id."),
      oldest: z.boolean().optional().describe("Starts the page at the oldest message."),
      last: z.int().min(1).optional().describe("Starts the page this many messages from the end."),
      since: instant.optional(),
      until: instant.optional(),
      search: z
        .string()
        .max(limits.searchLength)
        .optional()
        .describe(
          "Returns only messages that contain all of these words. They are never read as query syntax.",
        ),
      from: z
        .array(z.string().max(senderLength))
        .min(1)
        .max(limits.sendersPerQuery)
        .optional()
        .describe(
          "Returns only messages from these senders, such as `alice`, `alice@node1` or `node1:`. For an import, add its cluster, as in `alice/east`.",
        ),
      level: levelSchema.optional().describe("Returns only messages of this level or a higher one."),
      hasFile: z.boolean().optional().describe("Returns only messages that have a file."),
    }),
    z.object({
      messages: z.array(messageSchema),
      more: z
        .boolean()
        .describe(
          "Whether there are more messages: newer ones if you gave `after`, `oldest` or `last`, and otherwise older ones.",
        ),
      cursor: z
        .string()
        .describe(
          "Pass this to `subscribe` as `after` to get every message that arrived after the page was read.",
        ),
    }),
  ),
  subscribe: method(
    "Starts a subscription. After the answer, the daemon sends a `message` notification for each message, edit and delete, in the order of arrival. It starts with new messages, unless you give one of `after`, `last`, `since`, `oldest` and `position`.",
    z.strictObject({
      to: z.union([target, z.array(target).max(limits.targetsPerSubscription)]).optional(),
      after: cursor.optional().describe("Starts just after this cursor."),
      last: count.optional().describe("Starts this many messages back."),
      since: instant.optional().describe("Starts with the stored messages from this time on."),
      oldest: z.boolean().optional().describe("Starts with the oldest stored message."),
      position: positionSchema
        .optional()
        .describe(
          "Starts with what a reader at this position has not had. The position may come from any node.",
        ),
      withPosition: z
        .boolean()
        .optional()
        .describe(
          "Adds `position` to the answer, unless you gave one, so that you can continue on another node.",
        ),
      reactions: z
        .boolean()
        .optional()
        .describe("Also delivers reactions. Each is a `message` notification that has the field `reaction`."),
      follow: z
        .boolean()
        .optional()
        .describe("If false, the subscription ends with an `end` notification after the stored messages."),
      present: z
        .boolean()
        .optional()
        .describe("If false, this subscription does not make you appear in `who`."),
    }),
    z.object({
      subscription: z.int(),
      cursor: z.string().describe("The subscription starts just after this cursor."),
      position: positionSchema
        .optional()
        .describe("Where the subscription starts, if you asked with `withPosition`."),
    }),
  ),
  unsubscribe: method("Ends a subscription.", z.strictObject({ subscription: z.int() }), nothing),
  watch: method("Asks for `changed` notifications on this connection.", nothing, nothing),
  rooms: method(
    "Lists every room, and your direct conversations.",
    nothing,
    z.object({
      rooms: z.array(conversationSchema),
      cursor: z.string().describe("The counts include the messages up to this cursor."),
    }),
  ),
  mark: method(
    "Moves your read marker in a conversation, joins or leaves it, or mutes it. The change reaches every other node within seconds.",
    z.strictObject({
      to: target,
      read: cursor
        .optional()
        .describe("Marks everything up to this cursor as read. The marker never moves back."),
      joined: z.boolean().optional(),
      muted: z.boolean().optional(),
    }),
    z.object({
      warning: z
        .string()
        .optional()
        .describe("Set if a limit keeps `joined` or `muted` from the other nodes."),
    }),
  ),
  delivery: method(
    "Takes the ids of messages that were sent from this node, and returns those that no other node is known to have yet.",
    z.strictObject({ ids: z.array(id).max(limits.pageMessages) }),
    z.object({ queued: z.array(z.string()) }),
  ),
  who: method(
    "Lists the people who have a subscription open.",
    nothing,
    z.object({ people: z.array(personSchema) }),
  ),
  peers: method(
    "Lists the peers that are linked, and those that should be but are not.",
    nothing,
    z.object({ peers: z.array(peerSchema) }),
  ),
  nodes: method(
    "Lists the names of all known nodes, including this one.",
    nothing,
    z.object({ nodes: z.array(z.string()) }),
  ),
  ping: method(
    "Times one round trip over the existing link to a node.",
    z.strictObject({ node: z.string().max(255) }),
    z.object({ node: z.string(), rttUs: z.int(), transport: transportSchema }),
  ),
  counters: method(
    "Returns the counters of this node's RDMA ports. They are at most half a second old, and they count every program's traffic.",
    nothing,
    z.object({ ports: z.array(portCountersSchema) }),
  ),
  "upload.open": method(
    "Starts an upload. It lasts until a `send` attaches it or the connection closes.",
    z.strictObject({
      size: count
        .optional()
        .describe("The size in bytes, if you know it. A file that is too large is then refused at once."),
    }),
    z.object({
      upload: z.string(),
      raw: z
        .boolean()
        .optional()
        .describe("Set if you asked for [raw bytes](#raw-bytes), and the daemon takes them."),
    }),
  ),
  "upload.write": method(
    "Appends bytes to an upload. You can send further writes without waiting for the answer.",
    z.strictObject({ upload: id, data: z.string().describe("At most 1 MiB of bytes, encoded as base64.") }),
    z.object({ size: z.int() }),
  ),
  "upload.abort": method("Discards an upload.", z.strictObject({ upload: id }), nothing),
  "file.fetch": method(
    "Fetches a message's file to this node. It answers within a second, so call it again until `done` is true.",
    z.strictObject({ id }),
    z.object({
      have: z.int().describe("How many bytes have arrived."),
      size: z.int(),
      done: z.boolean().describe("Whether the whole file is on this node and has the right SHA-256."),
      source: z.string().nullable().describe("The node that is sending the file, or null if none is."),
      readable: count.optional().describe("How many bytes a `file.read` with `unverified` can have now."),
    }),
  ),
  "file.read": method(
    "Reads from a file that is on this node.",
    z.strictObject({
      id,
      offset: count,
      length: z.int().min(1).max(limits.fileChunkBytes).optional(),
      unverified: z
        .boolean()
        .optional()
        .describe("Also read a file that is still being fetched. The caller must then check its SHA-256."),
    }),
    z.object({
      data: z.string().describe("The bytes, encoded as base64."),
      end: z.boolean().describe("Whether this read reached the end of the file."),
    }),
  ),
  "backup.open": method(
    "Makes a consistent copy of this node's state, for this connection to read. Only root and the daemon's user may call it, and a node makes one backup at a time.",
    nothing,
    z.object({ size: count.describe("The size of the backup in bytes.") }),
  ),
  "backup.read": method(
    "Reads the next bytes of the backup. The last read closes the backup, and so does the end of the connection.",
    nothing,
    z.object({
      data: z.string().describe("The bytes, encoded as base64."),
      end: z.boolean().describe("Whether this was the last read."),
    }),
  ),
  import: method(
    "Imports a room's message, edit or delete from another cluster. Only root, the daemon's user and the users in the `import-user` setting may call it.",
    z.strictObject({
      to: target,
      from: z.string().max(255).describe("The remote sender, as `user@node` or just a name."),
      via: z
        .string()
        .max(255)
        .describe("The remote cluster's name, which follows the rules for a node's name."),
      key: onceKey.describe(
        "Identifies the import within its room and cluster. If you repeat a key, you get the first message back.",
      ),
      keepKeyMs: count
        .optional()
        .describe(
          "How long to remember the key. The default is 24 hours. It is also remembered for as long as its message is stored.",
        ),
      text: z.string().optional(),
      level: levelSchema.optional(),
      title,
      tags,
      time: instant.optional().describe("A time in the future counts as now."),
      replacesKey: onceKey
        .optional()
        .describe("Edits the import that has this key. Its `from` must be the same."),
      deleted: z
        .boolean()
        .optional()
        .describe("Deletes the import that `replacesKey` names, instead of editing it."),
    }),
    messageSchema,
  ),
  ...conversationMethods,
  ...jobMethods,
  ...fabricMethods,
  ...tokenMethods,
  ...adminMethods,
} as const;

export const notifications = {
  message: {
    does: "Delivers a message, an edit or a delete to one of the connection's subscriptions.",
    params: messageSchema,
  },
  lost: {
    does: "A subscription has ended, because retention pruned messages before they were read, or because the daemon could not read them.",
    params: z.object({
      subscription: z.int(),
      resume: z
        .string()
        .describe("The oldest cursor that still works. After an `error`, it is the newest cursor."),
      error: z
        .object({ code: z.int(), message: z.string(), data: z.looseObject({ name: z.string() }) })
        .optional()
        .describe("Why the daemon could not read the messages, in the form of a request's error."),
    }),
  },
  end: {
    does: "A subscription with `follow: false` has had every stored message, and has ended.",
    params: z.object({ subscription: z.int() }),
  },
  changed: {
    does: "The method that `topic` names would now give a different answer, so call it again. `peers` is sent when a state changes, but not for a new round-trip time. `rooms` is sent when a topic changes, or your markers, highlight words or ignored senders do on any node, but not for a new message.",
    params: z.object({ topic: z.enum(["peers", "who", "rooms", "delivery"]) }),
  },
} as const;

export type Method = keyof typeof methods;
export type Params<M extends Method> = z.infer<(typeof methods)[M]["params"]>;
export type Result<M extends Method> = z.infer<(typeof methods)[M]["result"]>;
export type Notification = keyof typeof notifications;
export type NotificationParams<N extends Notification> = z.infer<(typeof notifications)[N]["params"]>;
export type Topic = NotificationParams<"changed">["topic"];
export type WaitFor = z.infer<typeof waitFor>;

/** The error in the answer to a failed request. `data.name` is its name in `errorTable`, and the rest is `ChatError.data`. */
export interface RpcError {
  code: number;
  message: string;
  data: { name: string } & Record<string, unknown>;
}
