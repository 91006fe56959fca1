// The effects that are one call to the daemon and one answer for the user.
import type { Client } from "../../client/index.js";
import { formatTime } from "../../text/times.js";
import { applyLists } from "../state/attention-commands.js";
import { withConversation } from "../state/conversations.js";
import { type Effect, type State, showNotice } from "../state/state.js";

export type ConversationEffect = Extract<Effect, { type: "react" | "topic" | "highlight" | "ignore" }>;

/** Makes the call, and returns the change that shows its outcome. */
export async function runConversationEffect(
  client: Client,
  effect: ConversationEffect,
): Promise<(state: State) => State> {
  switch (effect.type) {
    case "react": {
      const { id, emoji, remove } = effect;
      const { warning } = await client.call("react", { id, emoji, remove });
      return (state) => (warning ? showNotice(state, warning, "warn") : state);
    }
    case "topic": {
      const { to, topic, by, time } = await client.call("topic", { to: effect.to, text: effect.text });
      const text =
        topic === null
          ? `${to} has no topic. /topic TEXT sets one.`
          : `${topic} (set by ${by} at ${formatTime(time ?? "")}; /topic - removes it)`;
      return (state) => {
        const next = withConversation(state, to, { topic });
        return effect.text === undefined ? showNotice(next, text) : next;
      };
    }
    case "highlight": {
      const { words } = await client.call("highlight", effect.change);
      const text =
        words.length > 0
          ? `These count as mentions: ${words.join(", ")}. /unhighlight WORD removes one.`
          : "You have no highlight words. /highlight WORD adds one.";
      return (state) => showNotice(applyLists(state, { highlights: words }), text);
    }
    case "ignore": {
      const { senders } = await client.call("ignore", effect.change);
      const text =
        senders.length > 0
          ? `You ignore ${senders.join(", ")}. /unignore WHO undoes that.`
          : "You are not ignoring anyone. /ignore takes alice, alice@node1 or node1:.";
      return (state) => showNotice(applyLists(state, { ignored: senders }), text);
    }
  }
}
