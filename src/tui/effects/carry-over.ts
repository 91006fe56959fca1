import type { Client, Conversation, Position } from "../../client/index.js";

/** Returns the cursor, on the client's present server, just before the first message that the window has not had. */
async function cursorAt(client: Client, position: Position): Promise<string> {
  // Messages for one node are in conversations of their own, and must not hold back the markers of the others.
  const now = Date.now() * 1000;
  const subscription = await client.subscribe({
    position: { ...position, began: now, upToDate: now },
    present: false,
  });
  subscription.close();
  return subscription.cursor;
}

/**
 * A server shares read markers every few seconds, so one that fails takes the last of them with it. This tells the new
 * server again. A conversation that had unread messages is left alone, so nothing unread is ever marked as read.
 */
export async function carryOver(
  client: Client,
  conversations: readonly Conversation[],
  position: Position,
): Promise<void> {
  const cursor = await cursorAt(client, position).catch(() => undefined);
  if (cursor === undefined) return;
  const marks = conversations
    .filter(({ kind, read, unread }) => kind !== "node" && kind !== "user" && read && unread === 0)
    .map(({ name }) => client.call("mark", { to: name, read: cursor }));
  await Promise.allSettled(marks);
}
