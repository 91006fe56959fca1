import { ChatError } from "../../../errors.js";
import { limits, onceKeptMs } from "../../../limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import { Kind } from "../../../protocol/model/entry.js";
import { formatMessageId } from "../../../protocol/model/ids.js";
import type { FileInfo, Message } from "../../../protocol/model/message.js";
import { formatTarget, type Target } from "../../../protocol/model/names.js";
import { belongsTo, type Reader } from "../../../protocol/model/visibility.js";
import { escapeControls } from "../../../text/display.js";
import { waitConditionOf, waitFor } from "../../messaging/deliveries.js";
import { visibleEntry, visibleOriginal } from "../../messaging/messages.js";
import { checkText, publish, wellFormed } from "../../messaging/publisher.js";
import { checkSlip, mayBeSlip, resolveTarget } from "../../messaging/targets.js";
import { View } from "../../messaging/visibility.js";
import type { Draft } from "../../replication/committer.js";
import type { Stored } from "../../store/log/entries.js";
import { parseExtra } from "../../store/log/extra.js";
import { onceKeyOf } from "../../store/log/once-keys.js";
import type { Handlers, Parts } from "../handlers.js";
import type { Session } from "../session.js";
import { uploadOf } from "./files.js";

type SendParams = Params<"send">;

function ownOriginal(parts: Parts, id: string, reader: Reader, verb: string): Stored {
  const original = visibleOriginal(parts, id, reader);
  const { user, extra } = original.entry;
  if (user === reader.user && parseExtra(extra).via === undefined) return original;
  throw new ChatError("forbidden", `You can ${verb} only your own messages, and ${id} is not yours.`);
}

/** The other end of a message for one node; null for one that goes everywhere. */
function farEnd({ log }: Stored, node: string): string | null {
  return log.dest === node ? log.origin : log.dest;
}

/** An edit or a delete goes wherever its original went. */
function follower(original: Stored, node: string): Pick<Draft, "to" | "dest" | "ref"> {
  return {
    to: original.entry.to,
    dest: farEnd(original, node),
    ref: formatMessageId(original.log.id, original.seq),
  };
}

function addressOf(
  parts: Parts,
  target: Target,
  replace: string | undefined,
  reader: Reader,
): Pick<Draft, "to" | "dest" | "ref"> {
  const to = formatTarget(target);
  if (replace === undefined) return { to, dest: "node" in target ? target.node : null, ref: null };
  const original = ownOriginal(parts, replace, reader, "edit");
  if (original.entry.erased) throw new ChatError("not_found", `The message ${replace} was deleted.`);
  if (belongsTo(original.thread, to, reader)) return follower(original, reader.node);
  throw new ChatError(
    "invalid",
    `The message ${replace} went to ${escapeControls(original.entry.to)}, so its revision must go there too.`,
  );
}

function checkFileName(name: string): string {
  if (Buffer.byteLength(name) <= limits.fileNameBytes) return wellFormed(name);
  throw new ChatError("too_large", `A file's name may have at most ${limits.fileNameBytes} bytes.`);
}

export function sendMethods(
  parts: Parts,
): Pick<Handlers, "send" | "wait" | "delete" | "resolve" | "delivery"> {
  const { store, replica, settings } = parts;

  function sendNow(
    params: SendParams,
    target: Target,
    text: string,
    session: Session,
    file?: FileInfo,
  ): Promise<Message> {
    const { reader } = session;
    const { to, dest, ref } = addressOf(parts, target, params.replace, reader);
    const need = params.wait ? waitConditionOf(parts, params.wait, dest) : null;
    const { user } = reader;
    const expires = Date.now() + (params.keepOnceMs ?? onceKeptMs);
    const sent = publish(parts, {
      kind: ref === null ? Kind.message : Kind.edit,
      user,
      to,
      dest,
      ref,
      text,
      level: params.level ?? "info",
      extra: file ? JSON.stringify({ file }) : null,
      once:
        params.once === undefined
          ? undefined
          : { key: onceKeyOf(user, to, params.once), expires, lasting: false },
    });
    if (need === null) return sent;
    return sent.then((message) =>
      waitFor(parts, message, need, session, params.timeoutMs).then(() => message),
    );
  }

  /** The later requests of the connection wait meanwhile, so that they cannot overtake this one. */
  async function sendAfterChecks(
    params: SendParams,
    target: Target,
    text: string,
    session: Session,
  ): Promise<Message> {
    const release = session.hold();
    let unpin: (() => void) | undefined;
    let sent: Promise<Message>;
    try {
      if (mayBeSlip(parts, params.to, target)) await checkSlip(parts, params.to, target);
      let file: FileInfo | undefined;
      if (params.file) {
        const name = checkFileName(params.file.name);
        const finished = await uploadOf(session, params.file.upload, true).finish();
        unpin = finished.unpin;
        file = { name, size: finished.size, sha256: finished.sha256 };
      }
      sent = sendNow(params, target, text, session, file);
      // From the commit on, the store names the file or the room.
      replica.flush();
    } finally {
      unpin?.();
      release();
    }
    return sent;
  }

  return {
    send(params, session) {
      const target = resolveTarget(parts, params.to);
      const text = checkText(params.text, params.file !== undefined);
      const slow = params.file !== undefined || mayBeSlip(parts, params.to, target);
      return (slow ? sendAfterChecks : sendNow)(params, target, text, session);
    },

    async wait({ id, for: whom = true, timeoutMs }, session) {
      const stored = visibleEntry(parts, id, session.reader);
      if (whom === false) return { nodes: [] };
      const need = waitConditionOf(parts, whom, farEnd(stored, settings.node));
      return { nodes: await waitFor(parts, store.messages.toMessage(stored), need, session, timeoutMs) };
    },

    delete({ id }, { reader }) {
      const original = ownOriginal(parts, id, reader, "delete");
      const address = follower(original, reader.node);
      // Deleting twice is no error, and stores no second entry.
      const once = { key: onceKeyOf(":deletes", address.ref ?? ""), expires: 0, lasting: true };
      return publish(parts, {
        ...address,
        kind: Kind.delete,
        user: reader.user,
        text: "",
        level: "info",
        extra: null,
        once,
      });
    },

    async resolve({ to }) {
      const target = resolveTarget(parts, to);
      if (mayBeSlip(parts, to, target)) await checkSlip(parts, to, target);
      return { to: formatTarget(target) };
    },

    delivery({ ids }, { reader }) {
      replica.flush();
      const view = new View(reader);
      const isQueued = (id: string) => {
        const stored = store.messages.find(id);
        const log = stored && replica.catalog.logs.get(stored.log.id);
        return log && view.takes(stored.thread) && replica.outbox.isQueued(log, stored.seq);
      };
      return { queued: ids.filter(isQueued) };
    },
  };
}
