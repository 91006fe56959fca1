import type { Client } from "../../client/index.js";
import { limits } from "../../limits.js";
import type { State } from "../state/state.js";
import type { Load, Page } from "../state/timeline.js";

export async function fetchPage(client: Client, { current: to, size }: State, load: Load): Promise<Page> {
  // A page fills more than two windows, so that showing the newest page does not need the one before it.
  const limit = Math.min(limits.pageMessages / 4, 2 * size.rows + 10);
  switch (load.at) {
    case "newest": {
      const page = await client.call("history", { to, limit });
      return { ...page, short: page.more && page.messages.length < limit };
    }
    case "oldest":
      return client.call("history", { to, limit, oldest: true });
    case "before":
    case "after":
      return client.call("history", { to, limit: 2 * limit, [load.at]: load.id });
    case "around": {
      const [before, message, after] = await Promise.all([
        client.call("history", { to, limit, before: load.id }),
        client.call("message", { id: load.id }),
        client.call("history", { to, limit, after: load.id }),
      ]);
      return { ...after, messages: [...before.messages, message, ...after.messages], older: before.more };
    }
  }
}
