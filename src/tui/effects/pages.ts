import { readHistory } from "../../client/history.js";
import type { Client, Message, Params } from "../../client/index.js";
import { codeOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { itemsOf } from "../state/runs.js";
import type { State } from "../state/state.js";
import type { Load, Page } from "../state/timeline.js";

/**
 * The history of one's own name or node also holds what others sent there. An answer typed under such a message
 * would not reach its sender, so the window asks for its own conversation alone.
 */
function readConversation(client: Client, { current: to, me }: State, params: Params<"history">) {
  const isOwn = [`@${me.user}`, `${me.user}@${me.node}`, `${me.node}:`].includes(to);
  return readHistory(client, { ...params, to, exact: isOwn || undefined, fold: true });
}

export async function fetchPage(client: Client, state: State, load: Load): Promise<Page> {
  const history = (params: Params<"history">) => readConversation(client, state, params);
  // A page fills more than two windows, so that showing the newest page does not need the one before it.
  const limit = Math.min(limits.pageMessages / 4, 2 * state.size.rows + 10);
  switch (load.at) {
    case "newest": {
      const page = await history({ limit });
      return { ...page, short: page.more && page.messages.length < limit };
    }
    case "oldest":
      return history({ limit, oldest: true });
    case "before":
    case "after": {
      // If runs have swallowed most of what is loaded, they are likely to swallow the next page too.
      const isFlood = 4 * itemsOf(state).length < state.timeline.messages.length;
      return history({ limit: isFlood ? limits.pageMessages : 2 * limit, [load.at]: load.id });
    }
    case "around": {
      const [before, message, after] = await Promise.all([
        history({ limit, before: load.id }),
        client.call("message", { id: load.id }),
        history({ limit, after: load.id }),
      ]);
      return { ...after, messages: [...before.messages, message, ...after.messages], older: before.more };
    }
  }
}

/** Null stands for a message that the node does not have, or that the user may not read. */
export async function fetchMessages(client: Client, ids: string[]): Promise<Map<string, Message | null>> {
  const fetch = async (id: string) => {
    const message = await client.call("message", { id }).catch((error) => {
      if (codeOf(error) === "not_found") return null;
      throw error;
    });
    return [id, message] as const;
  };
  return new Map(await Promise.all(ids.map(fetch)));
}
