import type { Params } from "../../../protocol/api/methods.js";
import type { History } from "../../messaging/history.js";
import type { Messages } from "../../messaging/messages.js";
import type { Targets } from "../../messaging/targets.js";
import type { Handlers } from "../handlers.js";
import type { Subscriptions } from "../subscriptions.js";
import { withLogins } from "./logins.js";

interface ReadServices {
  targets: Targets;
  history: Pick<History, "page" | "subscriptionStart">;
  messages: Pick<Messages, "getOriginal" | "asCurrent">;
  subscriptions: Pick<Subscriptions, "add" | "remove">;
}

export function readMethods({
  targets,
  history,
  messages,
  subscriptions,
}: ReadServices): Handlers<"history" | "message" | "subscribe" | "unsubscribe"> {
  return {
    history: withLogins(targets, (params: Params<"history">, { reader }) => history.page(reader, params)),

    message: ({ id }, { reader }) => messages.asCurrent(messages.getOriginal(id, reader)),

    subscribe: withLogins(targets, async (params: Params<"subscribe">, session) => {
      let start = history.subscriptionStart(session.reader, params);
      if (start instanceof Promise) {
        const resume = session.pauseRequests();
        start = await start.finally(resume);
      }
      return subscriptions.add(session, start, params.present ?? true);
    }),

    unsubscribe({ subscription }, session) {
      subscriptions.remove(session, subscription);
      return {};
    },
  };
}
