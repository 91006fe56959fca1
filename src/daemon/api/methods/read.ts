import type { History } from "../../messaging/history.js";
import type { Messages } from "../../messaging/messages.js";
import type { Handlers } from "../handlers.js";
import type { Subscriptions } from "../subscriptions.js";

interface ReadServices {
  history: Pick<History, "page" | "subscriptionStart">;
  messages: Pick<Messages, "getOriginal" | "asCurrent">;
  subscriptions: Pick<Subscriptions, "add" | "remove">;
}

export function readMethods({
  history,
  messages,
  subscriptions,
}: ReadServices): Handlers<"history" | "message" | "subscribe" | "unsubscribe"> {
  return {
    history: (params, { reader }) => history.page(reader, params),

    message: ({ id }, { reader }) => messages.asCurrent(messages.getOriginal(id, reader)),

    async subscribe(params, session) {
      let start = history.subscriptionStart(session.reader, params);
      if (start instanceof Promise) {
        const resume = session.pauseRequests();
        start = await start.finally(resume);
      }
      return subscriptions.add(session, start, params.present ?? true);
    },

    unsubscribe({ subscription }, session) {
      subscriptions.remove(session, subscription);
      return {};
    },
  };
}
