import { headers } from "@nats-io/transport-node";
import { ChatError, type Subscription } from "../../client/index.js";
import type { Attempt } from "./attempt.js";
import { encodePayload } from "./payload.js";
import { ownSubject } from "./subjects.js";

/** Each message carries its own cursor, so the stream itself records how far the export got. */
const cursorHeader = "Rdma-Chat-Cursor";
/** The space that is left free for a message's headers. */
const headerBytes = 256;

async function subscribeAfterLastExport({
  shared,
  daemon,
  manager,
  maxAgeMs,
  signal,
  logger,
}: Attempt): Promise<Subscription> {
  const last = await manager.streams.getMessage(shared.stream, { last_by_subj: ownSubject(shared) });
  const after = last?.header.get(cursorHeader);
  const options = { to: shared.room, present: false, signal };
  try {
    if (after) return await daemon.subscribe({ ...options, after });
  } catch (error) {
    if (!(error instanceof ChatError && ["bad_cursor", "invalid"].includes(error.code))) throw error;
    const msg = `The last export of ${shared.room} is not in this node's store, so everything in the store will be exported. Other bridges drop the duplicates.`;
    logger({ level: "warn", event: "export-restarted", room: shared.room, msg });
  }
  // Older messages may already have been exported and have expired from the stream. They must not come back as new.
  const start =
    maxAgeMs === null
      ? { oldest: true }
      : { since: new Date(Math.max(0, Date.now() - maxAgeMs)).toISOString() };
  return daemon.subscribe({ ...options, ...start });
}

export async function exportRoom(attempt: Attempt): Promise<void> {
  const { shared, jetstream, maxMessageBytes } = attempt;
  const subject = ownSubject(shared);
  for await (const message of await subscribeAfterLastExport(attempt)) {
    const erasedOriginal = message.deleted && !message.replaces;
    if (message.via || erasedOriginal || message.to !== shared.room) continue;
    const header = headers();
    header.set(cursorHeader, message.cursor);
    // Publish one at a time. When its leader changes, NATS can drop one publish and store the next.
    await jetstream.publish(subject, encodePayload(message, maxMessageBytes - headerBytes), {
      msgID: `${shared.cluster}/${message.id}`,
      headers: header,
    });
    attempt.onProgress();
  }
}
