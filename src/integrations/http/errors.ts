import { ChatError, type ErrorCode } from "../../errors.js";
import { hideTokens } from "../../text/display.js";

/** ntfy's numbers for the errors that this server has too. The first three digits are the HTTP status. */
export const codes = {
  badRequest: 40000,
  email: 40001,
  delay: 40004,
  priority: 40007,
  since: 40008,
  topic: 40009,
  attachment: 40014,
  notWebSocket: 40016,
  json: 40024,
  call: 40032,
  template: 40047,
  unauthorized: 40101,
  forbidden: 40301,
  notFound: 40401,
  timeout: 40801,
  tooLarge: 41301,
  jsonTooLarge: 41303,
  tooMany: 42901,
  headersTooLarge: 43101,
  internal: 50001,
  unavailable: 50301,
  storage: 50701,
} as const;

const byChatCode: Partial<Record<ErrorCode, number>> = {
  invalid: codes.badRequest,
  ambiguous_target: codes.topic,
  unknown_node: codes.topic,
  bad_cursor: codes.since,
  too_large: codes.tooLarge,
  not_found: codes.notFound,
  forbidden: codes.forbidden,
  limit: codes.tooMany,
  storage: codes.storage,
  timeout: codes.unavailable,
  unreachable: codes.unavailable,
  no_daemon: codes.unavailable,
};

/** A refusal, in the shape of ntfy's errors. */
export class HttpError extends Error {
  constructor(
    readonly code: number,
    message: string,
    private readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  get status(): number {
    return Math.floor(this.code / 100);
  }

  get body(): string {
    return `${JSON.stringify({ code: this.code, http: this.status, error: hideTokens(this.message) })}\n`;
  }

  get headers(): Record<string, string> {
    const waits = this.status === 429 || this.status === 503;
    return {
      "content-type": "application/json",
      "content-length": String(Buffer.byteLength(this.body)),
      ...(this.status === 401 && { "www-authenticate": 'Basic realm="rdma-chat"' }),
      ...(waits && { "retry-after": String(Math.ceil((this.retryAfterMs ?? 5000) / 1000)) }),
    };
  }
}

/** Returns null for an error that is a fault in this program. */
export function toHttpError(error: unknown): HttpError | null {
  if (error instanceof HttpError) return error;
  if (error instanceof URIError)
    return new HttpError(codes.badRequest, "The URL has a % that is not a valid escape.");
  if (!(error instanceof ChatError)) return null;
  // The usual text names the daemon's socket, which a caller who has not been checked should not learn.
  if (error.code === "no_daemon")
    return new HttpError(codes.unavailable, "The daemon does not answer. Try again soon.");
  const { retryAfterMs } = error.data;
  const code = byChatCode[error.code] ?? codes.internal;
  return new HttpError(code, error.message, typeof retryAfterMs === "number" ? retryAfterMs : undefined);
}
