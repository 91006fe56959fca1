import { headers } from "@nats-io/transport-node";
import { ChatError, type Subscription } from "../../client/index.js";
import { encodePayload } from "./payload.js";
import type { Route } from "./route.js";
import { ownSubject } from "./subjects.js";

/** Each message carries its own cursor, so the stream itself records how far the export got. */
const cursorHeader = "Rdma-Chat-Cursor";
const headerBytes = 256;

async function resume({ share, daemon, manager, maxAgeMs, signal, log }: Route): Promise<Subscription> {
  const last = await manager.streams.getMessage(share.stream, { last_by_subj: ownSubject(share) });
  const after = last?.header.get(cursorHeader);
  const options = { to: share.room, present: false, signal };
  try {
    if (after) return await daemon.subscribe({ ...options, after });
  } catch (error) {
    if (!(error instanceof ChatError && ["bad_cursor", "invalid"].includes(error.code))) throw error;
    const msg = `The last export of ${share.room} is not in this node's store: exporting all that is. Other bridges drop the repeats.`;
    log({ level: "warn", event: "export-restarted", room: share.room, msg });
  }
  // What is older may have been exported and have expired, and must not come back as new.
  const start =
    maxAgeMs === null
      ? { oldest: true }
      : { since: new Date(Math.max(0, Date.now() - maxAgeMs)).toISOString() };
  return daemon.subscribe({ ...options, ...start });
}

export async function exportRoom(route: Route): Promise<void> {
  const { share, jetstream, messageBytes } = route;
  const subject = ownSubject(share);
  for await (const message of await resume(route)) {
    const erasedOriginal = message.deleted && !message.replaces;
    if (message.via || erasedOriginal || message.to !== share.room) continue;
    const header = headers();
    header.set(cursorHeader, message.cursor);
    // One at a time: when leaders change, NATS can drop one publish and store the next.
    await jetstream.publish(subject, encodePayload(message, messageBytes - headerBytes), {
      msgID: `${share.cluster}/${message.id}`,
      headers: header,
    });
    route.working();
  }
}
