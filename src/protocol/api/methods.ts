import { z } from "zod";
import { limits, longestTimerMs, onceKeptMs } from "../../limits.js";
import { levelSchema, messageSchema } from "../model/message.js";
import {
  conversationSchema,
  peerSchema,
  personSchema,
  portCountersSchema,
  statusSchema,
  transportSchema,
} from "./results.js";

// The JSON-RPC API. Parameters are strict, so that a misspelt one is an error and not a surprise.

const target = z.string().max(512);
const id = z.string().max(64);
const cursor = z.string().max(64);
const instant = z.iso.datetime({ offset: true });
const onceKey = z.string().min(1).max(limits.onceKeyLength);
const count = z.int().nonnegative();
const nothing = z.strictObject({});
const timeoutMs = count.max(longestTimerMs).optional().describe("How long to wait; 30,000 if left out.");
const waitFor = z.union([
  z.boolean(),
  z.int().min(1).max(limits.nodes),
  z.array(z.string().max(255)).min(1).max(limits.waitNodes),
]);
const waitMeans =
  "true: the node addressed, or every node linked now (with none, the first to come). A number: that many other nodes. A list: those nodes.";

function method<P extends z.ZodType, R extends z.ZodType>(does: string, params: P, result: R) {
  return { does, params, result };
}

export const methods = {
  status: method("Describes the daemon.", nothing, statusSchema),
  send: method(
    "Sends a message, and answers once it is on this node's disk. One connection's sends keep their order.",
    z.strictObject({
      to: target,
      text: z.string().optional().describe("Taken as it is. It may be left out only with a file."),
      level: levelSchema.optional(),
      replace: id.optional().describe("Makes this a revision of the user's own message to the same target."),
      once: onceKey
        .optional()
        .describe("The same user, target and key within 24 hours get the first message."),
      keepOnceMs: count
        .max(onceKeptMs)
        .optional()
        .describe("A shorter life for the once-key, for a sender that gives every message one."),
      file: z
        .strictObject({ upload: id, name: z.string().min(1) })
        .optional()
        .describe("A finished upload."),
      wait: waitFor.optional().describe(`Answer only when other nodes have it on disk. ${waitMeans}`),
      timeoutMs,
    }),
    messageSchema,
  ),
  wait: method(
    "Waits until other nodes have a message, and its file, on disk.",
    z.strictObject({ id, for: waitFor.optional().describe(waitMeans), timeoutMs }),
    z.object({ nodes: z.array(z.string()).describe("The nodes known to have it.") }),
  ),
  delete: method(
    "Erases the user's own message, its revisions and its file, on every node.",
    z.strictObject({ id }),
    messageSchema,
  ),
  message: method("Gives one message, as history shows it.", z.strictObject({ id }), messageSchema),
  resolve: method(
    "Gives a target's one spelling, or the error that sending to it would give.",
    z.strictObject({ to: target }),
    z.object({ to: z.string() }),
  ),
  history: method(
    "Gives a page of messages in the order that all nodes share, oldest first, with the newest revision in each original's place. With no starting point, the newest page.",
    z.strictObject({
      to: target.optional(),
      limit: z
        .int()
        .min(1)
        .max(limits.pageMessages)
        .optional()
        .describe("50 if left out. Large texts end a page early."),
      before: id.optional().describe("The page that ends just before this message."),
      after: id.optional().describe("The page that starts just after this message."),
      oldest: z.boolean().optional().describe("The first page."),
      last: z.int().min(1).optional().describe("The page that starts this many messages from the end."),
      since: instant.optional(),
      until: instant.optional(),
      search: z
        .string()
        .max(limits.searchLength)
        .optional()
        .describe("Words that must all occur. Never query syntax."),
    }),
    z.object({
      messages: z.array(messageSchema),
      more: z.boolean().describe("More lie beyond: newer ones with after, oldest or last, else older ones."),
      cursor: z.string().describe("Subscribe after this to miss nothing that the page lacks."),
    }),
  ),
  subscribe: method(
    "Answers, then brings `message` notifications in arrival order, revisions and deletions too.",
    z.strictObject({
      to: z.union([target, z.array(target).max(limits.targetsPerSubscription)]).optional(),
      after: cursor.optional(),
      last: count.optional().describe("Start this many messages back."),
      since: instant.optional().describe("Start with the stored messages from this time on."),
      oldest: z.boolean().optional().describe("Start with everything stored."),
      present: z.boolean().optional().describe("false keeps the user out of `who`."),
    }),
    z.object({ subscription: z.int(), cursor: z.string().describe("The position that it starts after.") }),
  ),
  unsubscribe: method("Ends a subscription.", z.strictObject({ subscription: z.int() }), nothing),
  watch: method("Brings `changed` notifications from now on.", nothing, nothing),
  rooms: method(
    "Lists every room, and the user's direct conversations.",
    nothing,
    z.object({
      rooms: z.array(conversationSchema),
      cursor: z.string().describe("The position that the counts reach."),
    }),
  ),
  mark: method(
    "Sets the user's read marker, membership or mute for a conversation, on this node.",
    z.strictObject({
      to: target,
      read: cursor.optional().describe("Everything up to here is read. The marker never moves back."),
      joined: z.boolean().optional(),
      muted: z.boolean().optional(),
    }),
    nothing,
  ),
  delivery: method(
    "Says which of these messages, sent from this node, no other node is known to have.",
    z.strictObject({ ids: z.array(id).max(limits.pageMessages) }),
    z.object({ queued: z.array(z.string()) }),
  ),
  who: method(
    "Lists the people who have a subscription open.",
    nothing,
    z.object({ people: z.array(personSchema) }),
  ),
  peers: method(
    "Lists links, and the peers that should have one.",
    nothing,
    z.object({ peers: z.array(peerSchema) }),
  ),
  nodes: method("Names every known node, this one too.", nothing, z.object({ nodes: z.array(z.string()) })),
  ping: method(
    "Times one round trip over the live link.",
    z.strictObject({ node: z.string().max(255) }),
    z.object({ node: z.string(), rttUs: z.int(), transport: transportSchema }),
  ),
  counters: method(
    "Gives the counters of this node's RDMA ports, at most half a second old. They count every program's traffic.",
    nothing,
    z.object({ ports: z.array(portCountersSchema) }),
  ),
  "upload.open": method(
    "Starts an upload. It ends with the `send` that names it, or with the connection.",
    z.strictObject({ size: count.optional().describe("If known, so that a refusal comes at once.") }),
    z.object({ upload: z.string() }),
  ),
  "upload.write": method(
    "Appends to an upload. Writes may be pipelined.",
    z.strictObject({ upload: id, data: z.string().describe("Base64 of at most 1 MiB.") }),
    z.object({ size: z.int() }),
  ),
  "upload.abort": method("Drops an upload.", z.strictObject({ upload: id }), nothing),
  "file.fetch": method(
    "Brings a message's file to this node. Answers within a second; call again until done.",
    z.strictObject({ id }),
    z.object({
      have: z.int(),
      size: z.int(),
      done: z.boolean().describe("It is here, and its SHA-256 is right."),
      source: z.string().nullable().describe("The node that is sending it; null while none offers it."),
    }),
  ),
  "file.read": method(
    "Reads from a file that is on this node.",
    z.strictObject({ id, offset: count, length: z.int().min(1).max(limits.fileChunkBytes).optional() }),
    z.object({ data: z.string().describe("Base64."), end: z.boolean() }),
  ),
  import: method(
    "Brings a room message, revision or deletion in from another cluster. For root, the daemon's user and `import-user`s.",
    z.strictObject({
      to: target,
      from: z.string().max(255).describe("The remote sender: `user@node`, or a bare name."),
      via: z.string().max(255).describe("The remote cluster, spelt like a node."),
      key: onceKey.describe("Names it within its room and cluster. A repeat gets the first message back."),
      keepKeyMs: count
        .optional()
        .describe("The key lasts this long (24 hours), and while its message is stored."),
      text: z.string().optional(),
      level: levelSchema.optional(),
      time: instant.optional().describe("A time in the future counts as now."),
      replacesKey: onceKey.optional().describe("Revises the import with this key, if `from` is the same."),
      deleted: z.boolean().optional().describe("With replacesKey: erases it."),
    }),
    messageSchema,
  ),
} as const;

export const notifications = {
  message: { does: "A message for a subscription.", params: messageSchema },
  lost: {
    does: "A subscription has ended, because retention pruned what its reader had not yet read.",
    params: z.object({
      subscription: z.int(),
      resume: z.string().describe("The oldest cursor that still works."),
    }),
  },
  changed: {
    does: "The method of this name would now answer differently. `peers` tells of states, not of round trips; `rooms` of marks, not of messages.",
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

/** A failed request. `data.name` is the error's name in `errorTable`; the rest of `data` is the ChatError's. */
export interface RpcError {
  code: number;
  message: string;
  data: { name: string } & Record<string, unknown>;
}
