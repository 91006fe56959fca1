import { ChatError } from "../../../errors.js";
import { onceKeptMs } from "../../../limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import { Kind } from "../../../protocol/model/entry.js";
import type { Message } from "../../../protocol/model/message.js";
import { formatTarget, parseNodeName, parseTarget } from "../../../protocol/model/names.js";
import { quoted } from "../../../text/display.js";
import { checkText, publish } from "../../messaging/publisher.js";
import type { Draft } from "../../replication/committer.js";
import { importAccount } from "../../store/log/extra.js";
import { onceKeyOf } from "../../store/log/once-keys.js";
import type { Handlers, Parts } from "../handlers.js";
import type { Session } from "../session.js";

function checkImporter({ settings }: Parts, { uid, reader }: Session): void {
  if (uid === 0 || uid === process.getuid?.()) return;
  if (settings.importUsers.some((name) => name === reader.user || name === String(uid))) return;
  throw new ChatError(
    "forbidden",
    `${reader.user} may not import messages. Add import-user = "${reader.user}" to the daemon's config.`,
  );
}

function draftOf({ store, replica }: Parts, params: Params<"import">): Draft {
  const { from, key, replacesKey, deleted = false } = params;
  const target = parseTarget(params.to);
  if (target.kind !== "room") throw new ChatError("invalid", "Only messages for rooms can be imported.");
  if (!/^[^\s\p{C}]+$/u.test(from)) throw new ChatError("invalid", `${quoted(from)} is not a sender's name.`);
  if (deleted && replacesKey === undefined) throw new ChatError("invalid", "A deletion needs replacesKey.");
  const to = formatTarget(target);
  const via = parseNodeName(params.via);
  const keyOf = (name: string) => onceKeyOf(importAccount, to, via, name);
  const now = Date.now();

  let ref = null;
  if (replacesKey !== undefined) {
    replica.flush();
    const named = store.messages.find(store.logStore.findOnce(keyOf(replacesKey), now) ?? "");
    const original = named && store.messages.originalOf(named);
    if (!original)
      throw new ChatError("not_found", `No import from ${via} has the key ${quoted(replacesKey)}.`);
    if (original.entry.user !== from)
      throw new ChatError("forbidden", "An import can change only its own sender's messages.");
    ref = store.messages.toMessage(original).id;
  }
  return {
    kind: deleted ? Kind.delete : ref === null ? Kind.message : Kind.edit,
    user: from,
    to,
    dest: null,
    ref,
    text: deleted ? "" : checkText(params.text, false),
    level: params.level ?? "info",
    extra: JSON.stringify({ via }),
    time: params.time === undefined ? undefined : Math.max(0, Date.parse(params.time)),
    once: {
      key: keyOf(key),
      expires: Math.min(Number.MAX_SAFE_INTEGER, now + (params.keepKeyMs ?? onceKeptMs)),
      lasting: true,
    },
  };
}

export function importMethod(parts: Parts): Handlers["import"] {
  /** After a refusal that a retry may get past, a later import would overtake the one refused. */
  const broken = new WeakMap<Session, ChatError>();
  const { writer } = parts.store.tables;

  return (params, session): Promise<Message> => {
    checkImporter(parts, session);
    const note = (error: unknown): never => {
      if (error instanceof ChatError && (error.code === "storage" || error.code === "limit"))
        broken.set(session, error);
      throw error;
    };
    const earlier = broken.get(session);
    if (earlier) throw new ChatError(earlier.code, `${earlier.message} Connect again to go on.`);
    try {
      const failures = writer.failures;
      const draft = draftOf(parts, params);
      // Looking its original up has committed what came before, which may just have failed.
      if (writer.failures !== failures) throw new ChatError("storage", writer.error ?? "");
      return publish(parts, draft).catch(note);
    } catch (error) {
      return note(error);
    }
  };
}
