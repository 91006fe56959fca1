import { ChatError } from "../../../errors.js";
import type { Importer } from "../../messaging/importer.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";

interface ImportServices {
  importer: Importer;
}

export function importMethods({ importer }: ImportServices): Handlers<"import"> {
  /** After a refusal that a retry may get past, the session's later imports fail too, so that none overtakes it. */
  const refusals = new WeakMap<Session, ChatError>();

  return {
    import(params, session) {
      importer.checkAllowed(session.uid, session.reader.user);
      const earlier = refusals.get(session);
      if (earlier) throw new ChatError(earlier.code, `${earlier.message} Connect again to import more.`);
      const rememberAndThrow = (error: unknown): never => {
        if (error instanceof ChatError && (error.code === "storage" || error.code === "limit"))
          refusals.set(session, error);
        throw error;
      };
      // A synchronous refusal must be remembered before the session starts its next request.
      try {
        return importer.import(params).catch(rememberAndThrow);
      } catch (error) {
        return rememberAndThrow(error);
      }
    },
  };
}
