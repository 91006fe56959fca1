import { ChatError } from "../../../errors.js";
import { formatDuration } from "../../../text/units.js";
import type { ActionName } from "../../admin/admin-log.js";
import type { Administration } from "../../admin/administration.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";

type AdminMethod =
  `admin.${"delete" | "deleteFrom" | "block" | "unblock" | "blocks" | "usage" | "forget" | "log"}`;

const defaultRows = 1000;
const nameOf = ({ reader }: Session) => `${reader.user}@${reader.node}`;

export function adminMethods(admin: Administration): Handlers<AdminMethod> {
  const { administrators, blocks, log, userNames, deletions, usage, forgottenNodes, stopping } = admin;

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

  /** Gives long work a signal to stop on, for when the daemon stops or nobody waits for the answer any more. */
  async function whileWanted<Result>(
    session: Session,
    work: (stop: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const stopper = new AbortController();
    const abort = () =>
      stopper.abort(stopping.reason ?? new ChatError("no_daemon", "The connection was closed."));
    const stopListening = session.whenDisconnected(abort);
    stopping.addEventListener("abort", abort);
    try {
      stopping.throwIfAborted();
      return await work(stopper.signal);
    } finally {
      stopListening();
      stopping.removeEventListener("abort", abort);
    }
  }

  /** Logs a change that took effect. On a full disk, a change can take effect and still fail. */
  async function logged<Result>(
    { reader }: Session,
    action: ActionName,
    subject: string,
    change: Promise<Result>,
  ): Promise<Result> {
    const tookEffect = await change.then(
      () => true,
      (error) => error instanceof ChatError && error.data.inForce === true,
    );
    if (tookEffect) await log.record(reader.user, action, subject);
    return change;
  }

  return {
    "admin.delete": administered(({ ids }, { reader }) => deletions.byIds(reader, ids, stopping)),

    "admin.deleteFrom": administered((params, session) =>
      whileWanted(session, (stop) => deletions.inBulk(session.reader, params, stop)),
    ),

    "admin.usage": administered(async ({ sort, limit = defaultRows }, session) => {
      await log.record(session.reader.user, "usage");
      return whileWanted(session, (stop) => usage.measure({ sort, limit }, stop));
    }),

    "admin.forget": administered(async (params, session) => {
      const nodes = forgottenNodes.check(params.nodes);
      const line = await log.record(session.reader.user, "forget", nodes.join(" "));
      const forgotten = await Promise.all(nodes.map((node) => forgottenNodes.forget(node, nameOf(session))));
      await line.setCount(forgotten.reduce((sum, { dropped }) => sum + dropped, 0));
      return { nodes: forgotten };
    }),

    "admin.block": administered(async ({ user: text, forMs }, session) => {
      const { user, warning } = await userNames.resolve(text);
      const subject = forMs ? `${user} for ${formatDuration(forMs)}` : user;
      const block = await logged(session, "block", subject, blocks.block(user, nameOf(session), forMs));
      return { ...block, warning };
    }),

    "admin.unblock": administered(async ({ user: text }, session) => {
      const user = blocks.isBlocked(text) ? text : (await userNames.resolve(text)).user;
      const wasBlocked = blocks.isBlocked(user);
      if (wasBlocked) await logged(session, "unblock", user, blocks.unblock(user));
      return { user, wasBlocked };
    }),

    "admin.blocks": administered(() => ({ blocks: blocks.all })),

    "admin.log": administered(({ limit = defaultRows }) => log.newest(limit)),
  };
}
