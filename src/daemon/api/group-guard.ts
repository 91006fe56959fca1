import type { Method, Params, Result } from "../../protocol/api/methods.js";
import { isGroupTarget } from "../../protocol/model/names.js";
import type { Conversations } from "../messaging/conversations.js";
import type { GroupAccess } from "../messaging/group-access.js";
import type { ChangeNotifier } from "./change-notifier.js";
import type { Handlers } from "./handlers.js";
import { MembershipWatcher } from "./membership-watcher.js";
import type { Session } from "./session.js";

interface GroupServices {
  groupAccess: GroupAccess;
  conversations: Pick<Conversations, "joinedGroups">;
  changes: Pick<ChangeNotifier, "notify">;
}

type Handler<P, R> = (params: P, session: Session) => R | Promise<R>;
type To = string | string[] | undefined;

const doubtWarning =
  "This node's name service does not answer, so group conversations are hidden until it does.";

/** The session's later requests are paused during the look-up, so that they cannot overtake this one. */
function inOrder<T, R>(session: Session, lookup: Promise<T>, run: (found: T) => R | Promise<R>): Promise<R> {
  const resume = session.pauseRequests();
  const result = lookup.then(run);
  lookup.then(resume, resume);
  return result;
}

/**
 * Makes each method wait for the group look-ups that it depends on, and for no others. A method that is left out
 * here may hide a group from a member, but it cannot show one to anybody else.
 */
export function guardGroups(
  handlers: Handlers,
  { groupAccess, conversations, changes }: GroupServices,
): Handlers {
  const watcher = new MembershipWatcher(groupAccess, changes);

  /** Replaces each group in `to` with its usual spelling. */
  function naming<P extends { to?: To }, R>(
    spell: (user: string, text: string) => string | Promise<string>,
    handler: Handler<P, R>,
  ): Handler<P, R> {
    async function spellAll(user: string, texts: string[]): Promise<string[]> {
      const spelled: string[] = [];
      for (const text of texts) spelled.push(isGroupTarget(text) ? await spell(user, text) : text);
      return spelled;
    }
    return (params, session) => {
      const { to } = params;
      if (!(typeof to === "string" ? isGroupTarget(to) : to?.some(isGroupTarget)))
        return handler(params, session);
      const { user } = session.reader;
      const run = (spelled: To) => handler({ ...params, to: spelled }, session);
      const spelled = typeof to === "string" ? spell(user, to) : spellAll(user, to ?? []);
      return spelled instanceof Promise ? inOrder<To, R>(session, spelled, run) : run(spelled);
    };
  }
  const forMember = (user: string, text: string) => groupAccess.spell(user, text, true);
  const forAnyone = (user: string, text: string) => groupAccess.spell(user, text, false);
  /** A marker is only a note to oneself, so it is kept even while the name service is down. */
  const ifPossible = async (user: string, text: string) => {
    try {
      return await forAnyone(user, text);
    } catch {
      return text;
    }
  };

  function finding<P extends { id: string } | { ids: string[] }, R>(handler: Handler<P, R>): Handler<P, R> {
    return (params, session) => {
      const lookup = groupAccess.beforeFinding(
        session.reader.user,
        "id" in params ? [params.id] : params.ids,
      );
      return lookup ? inOrder(session, lookup, () => handler(params, session)) : handler(params, session);
    };
  }

  /** Later requests may overtake this one, so that a window's counts never hold up the line that its user sends. */
  function listing<M extends Method>(method: M, params: Params<M>, session: Session, more?: string[]) {
    const run = () => (handlers[method] as Handler<Params<M>, Result<M>>)(params, session);
    return groupAccess.beforeListing(session.reader.user, more)?.then(run) ?? run();
  }
  const isForAll = (to: To) => to === undefined || to.length === 0;

  return {
    ...handlers,
    send: naming(forMember, handlers.send),
    resolve: naming(forMember, handlers.resolve),
    "token.create": naming(forMember, handlers["token.create"]),
    topic: naming(forMember, handlers.topic),
    schedule: naming(forMember, handlers.schedule),
    heartbeat: naming(forMember, handlers.heartbeat),
    "heartbeat.done": naming(ifPossible, handlers["heartbeat.done"]),
    mark: naming(ifPossible, handlers.mark),

    message: finding(handlers.message),
    delete: finding(handlers.delete),
    react: finding(handlers.react),
    "mentions.read": finding(handlers["mentions.read"]),
    unread: finding(handlers.unread),
    wait: finding(handlers.wait),
    delivery: finding(handlers.delivery),
    "file.fetch": finding(handlers["file.fetch"]),
    "file.read": finding(handlers["file.read"]),

    history: naming(forAnyone, (params: Params<"history">, session) =>
      isForAll(params.to) ? listing("history", params, session) : handlers.history(params, session),
    ),

    mentions: (params, session) => listing("mentions", params, session),

    rooms: (params, session) =>
      listing("rooms", params, session, conversations.joinedGroups(session.reader.user)),

    status(params, session) {
      const addWarning = (status: Result<"status">) =>
        groupAccess.isInDoubt(session.reader.user)
          ? { ...status, warnings: [...status.warnings, doubtWarning] }
          : status;
      const status = listing("status", params, session);
      return status instanceof Promise ? status.then(addWarning) : addWarning(status);
    },

    subscribe: naming(forAnyone, (params: Params<"subscribe">, session) => {
      watcher.add(session);
      const run = () => handlers.subscribe(params, session);
      const { to, last, since, position, withPosition } = params;
      const searches = isForAll(to) && (last ?? since ?? position ?? withPosition) !== undefined;
      const lookup = searches ? groupAccess.beforeListing(session.reader.user) : undefined;
      return lookup ? inOrder(session, lookup, run) : run();
    }),

    watch(params, session) {
      watcher.add(session);
      return handlers.watch(params, session);
    },
  };
}
