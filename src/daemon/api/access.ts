import { ChatError } from "../../errors.js";
import type { Method } from "../../protocol/api/methods.js";
import type { TokenInfo } from "../../protocol/api/tokens.js";

/**
 * The weakest caller that may call a method. `local` is a user on the socket who has no token. `token` adds the tokens
 * that can read, and `send-only` adds the rest. A method's handler may ask for more, such as an administrator.
 */
type Access = "local" | "token" | "send-only";

export const access: Record<Method, Access> = {
  send: "send-only",
  wait: "send-only",
  resolve: "send-only",
  "upload.open": "send-only",
  "upload.write": "send-only",
  "upload.abort": "send-only",
  heartbeat: "send-only",
  "heartbeat.done": "send-only",
  schedule: "send-only",

  status: "token",
  delete: "token",
  message: "token",
  history: "token",
  subscribe: "token",
  unsubscribe: "token",
  watch: "token",
  rooms: "token",
  mark: "token",
  react: "token",
  topic: "token",
  mentions: "token",
  "mentions.read": "token",
  unread: "token",
  heartbeats: "token",
  scheduled: "token",
  "scheduled.cancel": "token",
  highlight: "token",
  ignore: "token",
  delivery: "token",
  who: "token",
  peers: "token",
  nodes: "token",
  ping: "token",
  counters: "token",
  "fabric.ports": "token",
  "fabric.counters": "token",
  "file.fetch": "token",
  "file.read": "token",

  epoch: "local",
  import: "local",
  "fabric.sweep": "local",
  "fabric.result": "local",
  "fabric.stop": "local",
  "backup.open": "local",
  "backup.read": "local",
  "token.create": "local",
  "token.list": "local",
  "token.revoke": "local",
  authenticate: "local",
  "admin.delete": "local",
  "admin.deleteFrom": "local",
  "admin.usage": "local",
  "admin.forget": "local",
  "admin.block": "local",
  "admin.unblock": "local",
  "admin.blocks": "local",
  "admin.log": "local",
};

/** Throws unless a session that has this token may call the method. */
export function checkAccess(method: Method, token: TokenInfo): void {
  if (access[method] === "local") {
    throw new ChatError(
      "forbidden",
      `A token cannot be used for ${method}. Do this on a node that runs the daemon, without a token.`,
    );
  }
  if (token.sendOnly && access[method] !== "send-only") {
    throw new ChatError(
      "forbidden",
      `This token can only send, so it cannot be used for ${method}. Make one without --send-only.`,
    );
  }
}
