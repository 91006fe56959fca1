import { ChatError } from "../../../errors.js";
import type { Blocks } from "../../admin/blocks.js";
import type { Importer } from "../../messaging/importer.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";

interface ImportServices {
  importer: Importer;
  blocks: Pick<Blocks, "check">;
}

export function importMethods({ importer, blocks }: ImportServices): Handlers<"import"> {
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
        // A bridge skips a message that is `forbidden`, but keeps one that met a `limit` and tries it again.
        if (!params.deleted) blocks.check(session.reader.user, "limit");
        return importer.import(params).catch(rememberAndThrow);
      } catch (error) {
        return rememberAndThrow(error);
      }
    },
  };
}
