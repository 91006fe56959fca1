import { ChatError } from "../errors.js";
import type { Method } from "../protocol/api/methods.js";

// An older daemon cannot tell a newer feature from a typing mistake, so it answers "Did you mean...".
// The client can tell, because it knows its own API. Released daemons name the parameter only in the
// message, so these patterns must keep matching every release's wording.
const unknownParameter = /^\S+ has no parameter "([^"]+)"/;
const rejectedValue = /^The parameter (\S+) of /;

/** A quick test that rules out most errors, so that they never load the schemas. */
export function mayBeOlderDaemon({ code, message }: ChatError): boolean {
  if (code === "unknown_method") return true;
  return code === "invalid" && (unknownParameter.test(message) || rejectedValue.test(message));
}

/** Names what the daemon refused, if this client's API has it. Otherwise the mistake is the caller's. */
async function findMissingFeature(error: ChatError, method: Method, params: unknown): Promise<string | null> {
  // The schemas need zod, which takes longer to load than a whole `rdma-chat send` may.
  const { methods } = await import("../protocol/api/methods.js");
  if (!Object.hasOwn(methods, method)) return null;
  if (error.code === "unknown_method") return `the method "${method}"`;
  const schema = methods[method].params;
  const name = unknownParameter.exec(error.message)?.[1];
  if (name) return Object.hasOwn(schema.shape, name) ? `the parameter "${name}" of ${method}` : null;
  const path = rejectedValue.exec(error.message)?.[1];
  // The daemon received JSON, in which a Date has become a string and an undefined field is gone.
  const isValid = schema.safeParse(JSON.parse(JSON.stringify(params))).success;
  return isValid ? `support for this value of the parameter "${path}" of ${method}` : null;
}

/** Rewords the error if the daemon is too old for the call, and otherwise returns it unchanged. It never rejects. */
export async function explainOlderDaemon(
  error: ChatError,
  method: Method,
  params: unknown,
): Promise<ChatError> {
  const feature = await findMissingFeature(error, method, params).catch(() => null);
  if (!feature) return error;
  const message = `The daemon is older than this client and lacks ${feature}. Upgrade and restart rdma-chatd.`;
  return new ChatError(error.code, message, error.data);
}
