import { formatDuration } from "../../../text/units.js";
import type { Administration } from "../../admin/administration.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";

type AdminMethod = "admin.block" | "admin.unblock" | "admin.blocks" | "admin.log";

const defaultRows = 1000;
const nameOf = ({ reader }: Session) => `${reader.user}@${reader.node}`;

export function adminMethods(admin: Administration): Handlers<AdminMethod> {
  const { administrators, blocks, log, userNames } = admin;

  /** The session's later requests wait for the handler, so that a send cannot overtake the block before it. */
  function administered<Params, Result>(
    handler: (params: Params, session: Session) => Result | Promise<Result>,
  ) {
    return async (params: Params, session: Session): Promise<Result> => {
      const resume = session.pauseRequests();
      try {
        await administrators.check(session);
        return await handler(params, session);
      } finally {
        resume();
      }
    };
  }

  return {
    "admin.block": administered(async ({ user: text, forMs }, session) => {
      const { user, warning } = await userNames.resolve(text);
      const block = await blocks.block(user, nameOf(session), forMs);
      await log.record(session.reader.user, "block", forMs ? `${user} for ${formatDuration(forMs)}` : user);
      return { ...block, warning };
    }),

    "admin.unblock": administered(async ({ user: text }, session) => {
      const user = blocks.isBlocked(text) ? text : (await userNames.resolve(text)).user;
      const wasBlocked = blocks.isBlocked(user);
      if (wasBlocked) {
        await blocks.unblock(user);
        await log.record(session.reader.user, "unblock", user);
      }
      return { user, wasBlocked };
    }),

    "admin.blocks": administered(() => ({ blocks: blocks.all })),

    "admin.log": administered(({ limit = defaultRows }) => log.newest(limit)),
  };
}
