import type { Message, Params, Result } from "../../client/index.js";
import { limits } from "../../limits.js";
import { drained } from "./output.js";
import { withDaemonTimeout } from "./timeouts.js";

export const defaultCount = 50;
/** The first search may have to index a long backlog. */
const pageTimeoutMs = 300_000;

type Paging = Pick<Params<"history">, "limit" | "before" | "after" | "oldest" | "last">;
type Read = (paging: Paging) => Promise<Result<"history">>;
type Test = (message: Message) => boolean;

/** Walks back from the newest message, and returns where to start so that the last `count` matches follow. */
async function startOfLast(read: Read, count: number, matches: Test): Promise<Paging> {
  let left = count;
  for (let before: string | undefined, more = true; more; ) {
    const page = await read({ limit: limits.pageMessages, before });
    for (const message of page.messages.toReversed()) {
      if (left === 0) return { after: message.id };
      if (matches(message)) left--;
    }
    before = page.messages[0]?.id ?? before;
    more = page.more;
  }
  return { oldest: true };
}

/**
 * Yields the last `count` messages, or all if that is Infinity, oldest first. `matches` is a test that the daemon cannot
 * make. It holds one page at a time, and waits for a slow reader of stdout.
 */
export async function* lastMessages(readPage: Read, count: number, matches?: Test): AsyncGenerator<Message> {
  const read: Read = (paging) => withDaemonTimeout(readPage(paging), pageTimeoutMs);
  let start: Paging = count === Number.POSITIVE_INFINITY ? { oldest: true } : { last: count };
  if (matches && start.last) start = await startOfLast(read, count, matches);
  for (let left = count; left > 0; ) {
    const page = await read({
      limit: Math.min(matches ? limits.pageMessages : left, limits.pageMessages),
      ...start,
    });
    const wanted = (matches ? page.messages.filter(matches) : page.messages).slice(0, left);
    yield* wanted;
    left = page.more ? left - wanted.length : 0;
    const last = page.messages.at(-1);
    if (last) start = { after: last.id };
    await drained();
  }
}
