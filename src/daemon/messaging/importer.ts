import { ChatError } from "../../errors.js";
import { onceKeptMs } from "../../limits.js";
import type { Params } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import { formatTarget, parseNodeName, parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import type { Settings } from "../config/settings.js";
import type { Replica } from "../replication/replica.js";
import type { StoredEntry } from "../store/log/entries.js";
import { importAccount } from "../store/log/extra.js";
import { onceKeyOf } from "../store/log/once-keys.js";
import type { Store } from "../store/store.js";
import { isRootOrSelf } from "../system/host.js";
import { deleteKind } from "./kinds/delete.js";
import { editKind } from "./kinds/edit.js";
import { idOf } from "./kinds/entry-kind.js";
import { messageKind } from "./kinds/message.js";
import { checkText, type Publisher } from "./publisher.js";

/** Publishes the room messages, edits and deletes that a bridge brings from another cluster. */
export class Importer {
  constructor(
    private readonly settings: Pick<Settings, "importUsers">,
    private readonly store: Pick<Store, "entries" | "onceKeys" | "writes">,
    private readonly replica: Pick<Replica, "flush">,
    private readonly publisher: Publisher,
  ) {}

  checkAllowed(uid: number, user: string): void {
    if (isRootOrSelf(uid)) return;
    if (this.settings.importUsers.some((name) => name === user || name === String(uid))) return;
    throw new ChatError(
      "forbidden",
      `${user} may not import messages. To allow it, add import-user = "${user}" to the daemon's config file.`,
    );
  }

  import(params: Params<"import">): Promise<Message> {
    const { from, key, replacesKey, deleted = false } = params;
    const target = parseTarget(params.to);
    if (target.kind !== "room") throw new ChatError("invalid", "Only messages for rooms can be imported.");
    if (!/^[^\s\p{C}]+$/u.test(from))
      throw new ChatError("invalid", `${quoted(from)} is not a valid name for a sender.`);
    if (deleted && replacesKey === undefined) {
      throw new ChatError("invalid", "To import a deletion, name the deleted message with replacesKey.");
    }
    const to = formatTarget(target);
    const via = parseNodeName(params.via);
    const onceKeyFor = (name: string) => onceKeyOf(importAccount, to, via, name);

    const original = replacesKey === undefined ? null : this.#findOriginal(onceKeyFor(replacesKey));
    if (replacesKey !== undefined && !original) {
      throw new ChatError("not_found", `No message imported from ${via} has the key ${quoted(replacesKey)}.`);
    }
    const kind = deleted ? deleteKind : original ? editKind : messageKind;
    const expires = Math.min(Number.MAX_SAFE_INTEGER, Date.now() + (params.keepKeyMs ?? onceKeptMs));
    return this.publisher.publish(
      {
        kind: kind.code,
        user: from,
        to,
        dest: null,
        ref: original && idOf(original),
        text: deleted ? "" : checkText(params.text, false),
        level: params.level ?? "info",
        extra: JSON.stringify(deleted ? { via } : { via, title: params.title, tags: params.tags }),
        time: params.time === undefined ? undefined : Math.max(0, Date.parse(params.time)),
        once: { key: onceKeyFor(key), expires, lasting: true },
      },
      original,
    );
  }

  #findOriginal(onceKey: string): StoredEntry | null {
    const { entries, onceKeys, writes } = this.store;
    // The original may still be waiting for its commit. If that commit fails, this import must not overtake it.
    const { failures } = writes;
    this.replica.flush();
    if (writes.failures !== failures) throw new ChatError("storage", writes.lastError ?? "");
    const id = onceKeys.find(onceKey, Date.now())?.id ?? null;
    const stored = id === null ? null : entries.find(id);
    return stored && entries.originalOf(stored);
  }
}
