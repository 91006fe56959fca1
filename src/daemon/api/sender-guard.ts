import { ChatError } from "../../errors.js";
import type { Message } from "../../protocol/model/message.js";
import type { Blocks } from "../admin/blocks.js";
import type { RateLimiter } from "../admin/rate-limiter.js";
import type { Handlers } from "./handlers.js";
import type { Session } from "./session.js";

type Sent = Message | Promise<Message>;

interface GuardServices {
  blocks: Pick<Blocks, "check">;
  rateLimiter: Pick<RateLimiter, "take" | "takeSpare" | "warning">;
}

/** Rejects if the session is closed first, as it is when the daemon stops or its token is revoked. */
function delay(session: Session, ms: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(void stopListening()), ms);
    const stopListening = session.whenClosed(() => {
      clearTimeout(timer);
      reject(
        new ChatError("no_daemon", "The connection was closed while the rate limit delayed the message."),
      );
    });
  });
}

/** Applies blocks and the rate limit to `send` and `react`. Uploads, imports and topics check for a block in their own handlers. */
export function guardSenders(handlers: Handlers, { blocks, rateLimiter }: GuardServices): Handlers {
  /** The session's later requests are paused, so that they cannot overtake this one. */
  async function sendLater(send: () => Sent, session: Session, delayMs: number): Promise<Message> {
    const { warning } = rateLimiter;
    const resume = session.pauseRequests();
    let sent: Sent;
    try {
      await delay(session, delayMs);
      blocks.check(session.reader.user);
      sent = send();
    } finally {
      resume();
    }
    const message = await sent;
    return { ...message, warning: message.warning ? `${message.warning} ${warning}` : warning };
  }

  const guarded =
    <P extends object>(handler: (params: P, session: Session) => Sent) =>
    (given: P & { more?: string[] | undefined }, session: Session): Sent => {
      const { user } = session.reader;
      blocks.check(user);
      const delayMs = rateLimiter.take(user);
      const { more } = given;
      const params = more
        ? { ...given, more: more.slice(0, rateLimiter.takeSpare(user, more.length)) }
        : given;
      return delayMs === 0
        ? handler(params, session)
        : sendLater(() => handler(params, session), session, delayMs);
    };

  return { ...handlers, send: guarded(handlers.send), react: guarded(handlers.react) };
}
