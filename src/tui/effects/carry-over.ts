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
 * Each node has its own read markers, so this tells a new server what the user had read, joined and muted on the last.
 * A conversation that had unread messages keeps the new server's marker, so nothing unread is ever marked as read.
 */
export async function carryOver(
  client: Client,
  conversations: readonly Conversation[],
  position: Position,
): Promise<void> {
  const cursor = await cursorAt(client, position).catch(() => undefined);
  const marks = conversations
    .filter(
      ({ kind, joined, muted, read }) => kind !== "node" && kind !== "user" && (joined || muted || read),
    )
    .map(({ name, unread, joined, muted }) =>
      client.call("mark", {
        to: name,
        read: unread === 0 ? cursor : undefined,
        joined: joined || undefined,
        muted: muted || undefined,
      }),
    );
  await Promise.allSettled(marks);
}
