import { ChatError } from "../../errors.js";
import { idLength } from "./ids.js";

/** A token starts with its id, so that whoever finds one can tell which to revoke. */
const tokenPattern = new RegExp(`^rct_([0-9a-z]{${idLength}})_[0-9a-f]{64}$`);

export function formatToken(id: string, secretHex: string): string {
  return `rct_${id}_${secretHex}`;
}

/** Returns null if the text is not a token. */
export function idOfToken(text: string): string | null {
  return tokenPattern.exec(text)?.[1] ?? null;
}

/** Why a token is refused. `insecure` means that the daemon runs with --insecure, and refuses them all. */
export type TokenRefusal = "malformed" | "unknown" | "revoked" | "expired" | "blocked" | "insecure";

/** `data.tokenRefused` tells a token that is of no use from one that only lacks the right to do something. */
export function tokenRefused(reason: TokenRefusal, message: string): ChatError {
  return new ChatError("forbidden", message, { tokenRefused: reason });
}

/** The text is never quoted, because it may be most of a token. */
export function malformedTokenError(): ChatError {
  return tokenRefused(
    "malformed",
    "That is not a token. A token is the one word that `rdma-chat token create` prints, and starts with rct_. Check that you copied all of it.",
  );
}

export function unknownTokenError(server: string): ChatError {
  return tokenRefused(
    "unknown",
    `${server} does not know this token. It was copied wrongly, is for another cluster, expired long ago, or has not reached that node yet.`,
  );
}

export function insecureDaemonError(server: string): ChatError {
  return tokenRefused(
    "insecure",
    `${server} runs with --insecure, so it refuses tokens. Its cluster needs a key before tokens can be used.`,
  );
}
