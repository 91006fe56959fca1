import type { Params } from "../../../protocol/api/methods.js";
import type { History } from "../../messaging/history.js";
import type { Messages } from "../../messaging/messages.js";
import type { Positions } from "../../messaging/positions.js";
import type { Targets } from "../../messaging/targets.js";
import type { Handlers } from "../handlers.js";
import type { Subscriptions } from "../subscriptions.js";
import { withLogins } from "./logins.js";

interface ReadServices {
  targets: Targets;
  history: Pick<History, "page" | "subscriptionStart">;
  messages: Pick<Messages, "getOriginal" | "asCurrent">;
  positions: Positions;
  subscriptions: Pick<Subscriptions, "add" | "remove">;
}

export function readMethods({
  targets,
  history,
  messages,
  positions,
  subscriptions,
}: ReadServices): Handlers<"history" | "message" | "subscribe" | "unsubscribe"> {
  return {
    history: withLogins(targets, (params: Params<"history">, { reader }) => history.page(reader, params)),

    message: ({ id }, { reader }) => messages.asCurrent(messages.getOriginal(id, reader)),

    subscribe: withLogins(targets, async (params: Params<"subscribe">, session) => {
      const { position, withPosition, present = true, follow } = params;
      const starting = history.subscriptionStart(session.reader, params);
      const optIns = params.reactions ? (["reactions"] as const) : [];
      if (!(starting instanceof Promise || position || withPosition))
        return subscriptions.add(session, { ...starting, optIns }, present, follow);
      const resume = session.pauseRequests();
      try {
        const start = position ? await positions.resume(await starting, position) : await starting;
        const described =
          withPosition && !position ? await positions.describe(session.reader, start) : undefined;
        return { ...subscriptions.add(session, { ...start, optIns }, present, follow), position: described };
      } finally {
        resume();
      }
    }),

    unsubscribe({ subscription }, session) {
      subscriptions.remove(session, subscription);
      return {};
    },
  };
}
