import type { Method } from "../../protocol/api/methods.js";
import type { Store } from "../store/store.js";
import type { Handlers } from "./handlers.js";
import type { Session } from "./session.js";

type Handler = (params: { text?: string; more?: string[] }, session: Session) => unknown;

const writingMethods: readonly string[] = [
  "send",
  "react",
  "delete",
  "import",
  "mark",
  "schedule",
  "heartbeat",
] satisfies Method[];
/** A change to an old row dirties pages of its own, where new messages share theirs. */
const scatteredWriteBytes = 8192;
const rowBytes = 256;

/** Makes the methods that write wait while the store is catching up, and lets every method explain a damaged store. */
export function guardStore(handlers: Handlers, store: Pick<Store, "pacer" | "damage">): Handlers {
  const explainAndThrow = (error: unknown): never => {
    throw store.damage.explain(error);
  };

  const explained =
    (handler: Handler): Handler =>
    (params, session) => {
      try {
        const result = handler(params, session);
        return result instanceof Promise ? result.catch(explainAndThrow) : result;
      } catch (error) {
        return explainAndThrow(error);
      }
    };

  const paced =
    (handler: Handler): Handler =>
    (params, session) => {
      const { text, more } = params;
      let bytes = text === undefined ? scatteredWriteBytes : text.length + rowBytes;
      if (more) for (const { length } of more) bytes += length + rowBytes;
      const admitted = store.pacer.admit(session.reader.user, bytes);
      if (!admitted) return handler(params, session);
      // The session's later requests are paused, so that they cannot overtake this one.
      const resume = session.pauseRequests();
      const result = admitted.then(() => handler(params, session));
      admitted.then(resume, resume);
      return result;
    };

  const guarded = Object.entries(handlers as Record<string, unknown>).map(([name, handler]) => {
    const explaining = explained(handler as Handler);
    return [name, writingMethods.includes(name) ? paced(explaining) : explaining];
  });
  return Object.fromEntries(guarded) as Handlers;
}
