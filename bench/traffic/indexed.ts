import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../src/client/index.js";

/** Searches for a word, which starts the indexing, and waits until that has ended. Returns the last text that was found. */
export async function searchAndIndex(
  client: Client,
  word: string,
  pollMs: number,
): Promise<string | undefined> {
  const { messages } = await client.call("history", { search: word });
  while ((await client.call("status", {})).store.unindexed > 0) await sleep(pollMs);
  return messages.at(-1)?.text;
}
