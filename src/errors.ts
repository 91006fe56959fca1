/** Each error's JSON-RPC code, and the status with which a command exits. Both are public and never change. */
export const errorTable = {
  parse_error: { rpc: -32700, exit: 2, means: "The line is not JSON." },
  invalid_request: { rpc: -32600, exit: 2, means: "The line is not a JSON-RPC 2.0 request." },
  unknown_method: { rpc: -32601, exit: 1, means: "This daemon has no such method." },
  invalid: { rpc: -32602, exit: 2, means: "A parameter, argument or setting is wrong." },
  internal: { rpc: -32603, exit: 1, means: "The daemon hit an unexpected error. Its log has the details." },
  too_large: {
    rpc: 1001,
    exit: 2,
    means: "A text, file or request is too large, or its JSON is nested too deeply.",
  },
  unknown_node: { rpc: 1002, exit: 2, means: "The node is neither known nor configured." },
  ambiguous_target: {
    rpc: 1003,
    exit: 2,
    means:
      "The target looks like a typing mistake. For example, it has no # and would create a room with the name of a user or node.",
  },
  bad_cursor: {
    rpc: 1004,
    exit: 2,
    means:
      "The cursor is from another store, or messages after it have been pruned. Continue from `data.resume` to get everything that is still stored.",
  },
  not_found: { rpc: 1005, exit: 1, means: "No such message, file or upload is visible to this user." },
  forbidden: { rpc: 1006, exit: 1, means: "This user may not do that." },
  limit: {
    rpc: 1007,
    exit: 1,
    means: "A limit on the number of something was reached, or the user's share of the store is full.",
  },
  storage: { rpc: 1008, exit: 1, means: "The disk refused the write. Nothing was stored." },
  timeout: {
    rpc: 1009,
    exit: 4,
    means:
      "The wait timed out. If it was for a message, `data.missing` lists the nodes that have not confirmed it, and `data.message` is the message, which stays queued.",
  },
  unreachable: { rpc: 1010, exit: 1, means: "There is no link to the node, or no node offers the file." },
  no_daemon: { rpc: 1011, exit: 3, means: "No daemon answers on the socket, or the daemon is stopping." },
  unsure: {
    rpc: 1012,
    exit: 1,
    means:
      "The producer's epoch has ended, or its number is out of turn. This request stored nothing, but the daemon cannot tell whether an earlier try did.",
  },
} as const;

export type ErrorCode = keyof typeof errorTable;

/** A failure that a user can act on. The message says what is wrong, and what to do. */
export class ChatError extends Error {
  override readonly name = "ChatError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly data: Readonly<Record<string, unknown>> = {},
  ) {
    super(message);
  }

  get exitStatus(): number {
    return errorTable[this.code].exit;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the `code` of a system, SQLite or RDMA error, if it has one. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Explains a failed write to the user. A ChatError is returned unchanged. */
export function storageError(error: unknown): ChatError {
  if (error instanceof ChatError) return error;
  if (["SQLITE_FULL", "ENOSPC", "EDQUOT"].includes(codeOf(error) ?? "")) return diskFullError();
  return new ChatError(
    "storage",
    `The daemon could not write to its disk (${messageOf(error)}), so nothing was stored. Check the disk and its free space.`,
  );
}

export function diskFullError(): ChatError {
  return new ChatError(
    "storage",
    "The daemon's disk is full, so nothing was stored. Free some space, delete messages, or wait until old ones are pruned. The daemon does not need a restart.",
  );
}
