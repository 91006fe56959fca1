// A send-only token learns nothing but the ids of what it sent. Its answers are built from its own request.
import { ChatError } from "../../errors.js";
import type { Method, Params } from "../../protocol/api/methods.js";
import { isoTime, type Message } from "../../protocol/model/message.js";

/** A cursor would show how many messages the node has, and the answer to a repeated once-key is an earlier message. */
function sentMessage({ id, from, to, ...stored }: Message, request: Partial<Params<"send">>): Message {
  const { text = "", level = "info", title, tags, replyTo } = request;
  const time = stored.duplicate ? isoTime(Date.now()) : stored.time;
  const message: Message = { id, cursor: "", time, from, to, text, level };
  if (title) message.title = title;
  if (tags?.length) message.tags = tags;
  if (replyTo) message.replyTo = replyTo;
  if (stored.replaces !== undefined) message.replaces = stored.replaces;
  // `send` looks for no warning about such a token's recipient, so this one is about its own rate.
  if (stored.warning !== undefined) message.warning = stored.warning;
  if (stored.count !== undefined) message.count = stored.count;
  if (stored.duplicate) message.duplicate = true;
  else if (stored.file && request.file) message.file = stored.file;
  return message;
}

/** These errors would name other nodes, or the daemon's files. The rest are only about the request. */
function plainError(error: ChatError, request: Partial<Params<"send">>): ChatError {
  const { code, data } = error;
  switch (code) {
    case "timeout":
      return new ChatError(code, "The message was not delivered in time. It stays queued.", {
        missing: [],
        nodes: [],
        ...(data.message !== undefined && { message: sentMessage(data.message as Message, request) }),
      });
    case "unknown_node":
      return new ChatError(code, "The request names a node that is neither known nor configured.");
    case "storage":
      return new ChatError(code, "The daemon could not write to its store, so nothing was stored.");
    case "internal":
      return new ChatError(code, "The daemon hit an unexpected error. Its log has the details.");
    default:
      return error;
  }
}

function plainResult(method: Method, result: unknown, request: Partial<Params<"send">>): unknown {
  if (method === "send") return sentMessage(result as Message, request);
  if (method === "heartbeat" || method === "heartbeat.done") return {};
  return method === "wait" ? { nodes: [] } : result;
}

/** Makes a call for a send-only token, and takes out of its result or error whatever the token may not learn. */
export async function callSendOnly(
  method: Method,
  params: unknown,
  call: () => unknown,
  toChatError: (error: unknown) => ChatError,
): Promise<unknown> {
  const request = method === "send" ? (params as Params<"send">) : {};
  try {
    return plainResult(method, await call(), request);
  } catch (error) {
    throw plainError(toChatError(error), request);
  }
}
