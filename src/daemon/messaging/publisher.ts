import { ChatError, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import { entryHeaderBytes, Kind } from "../../protocol/model/entry.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import { formatBytes } from "../../text/units.js";
import type { Parts } from "../api/handlers.js";
import type { Draft, Outcome } from "../replication/committer.js";
import { accountOf, importAccount } from "../store/log/extra.js";
import { toMessage } from "../store/log/rows.js";

/** The text as it will be stored. SQLite and JSON would each mend a lone surrogate in their own way. */
export function checkText(text: string | undefined, mayBeEmpty: boolean): string {
  if (!text && !mayBeEmpty) throw new ChatError("invalid", "The text is empty, so there is nothing to send.");
  if (text && text.length * 3 > limits.textBytes && Buffer.byteLength(text) > limits.textBytes) {
    const most = formatBytes(limits.textBytes);
    throw new ChatError("too_large", `The text is longer than ${most}. Shorten it, or send it as a file.`);
  }
  return wellFormed(text ?? "");
}

export function wellFormed(text: string): string {
  return (text as string & { toWellFormed(): string }).toWellFormed();
}

function checkShare({ settings, store }: Parts, draft: Draft): void {
  const { tally, onceKeys } = store.tables;
  const account = accountOf(draft);
  const who = account === importAccount ? "Imports" : "You";
  const bytes = entryHeaderBytes + Buffer.byteLength(draft.text);
  const used = tally.usageOf(account);
  const promised = (tally.promised.get(account) ?? 0) + bytes;
  const share = (settings.retainBytes * limits.userSharePercent) / 100;
  if (bytes > settings.retainBytes) {
    throw new ChatError(
      "too_large",
      `The message is larger than this node's retain-size of ${formatBytes(settings.retainBytes)}.`,
    );
  }
  // A sole user harms nobody, and simply pushes their own oldest messages out.
  if (used + promised > share && tally.bytes > used) {
    throw new ChatError(
      "limit",
      `${who} would pass one user's share of the store (${formatBytes(share)}) and push out others' messages. Delete some, wait until they age out, or raise retain-size.`,
    );
  }
  const { threads } = tally;
  if (
    threads.createdBy(account) >= limits.conversationsPerUser &&
    !threads.find(draft.to, `${draft.user}@${settings.node}`)
  ) {
    throw new ChatError(
      "limit",
      `${who} have started ${limits.conversationsPerUser} conversations, which is the limit. Use one that exists.`,
    );
  }
  if (draft.once && !draft.once.lasting && onceKeys.countOf(account) >= limits.onceKeysPerUser) {
    throw new ChatError(
      "limit",
      `${who} have ${limits.onceKeysPerUser} once-keys in force, which is the limit. Send without one, or wait.`,
    );
  }
  tally.promised.set(account, promised);
}

/** The first message of a once-key. If it has been pruned, its id is all that is known. */
function duplicateOf({ store: { messages }, settings }: Parts, id: string, draft: Draft): Message {
  const first = messages.find(id);
  if (first) return { ...messages.toMessage(first), duplicate: true };
  const entry = { ...draft, stamp: 0, time: Date.now(), erased: false };
  const log = { id: parseMessageId(id)?.log ?? "", origin: settings.node, dest: draft.dest, born: 0 };
  return { ...toMessage(entry, log, 0, messages.cursorAt(messages.beginning)), id, duplicate: true };
}

/** Takes its place in the order at once, and resolves when it is on disk. */
export function publish(parts: Parts, draft: Draft): Promise<Message> {
  const { replica, store, network, settings } = parts;
  try {
    if (draft.kind !== Kind.delete) checkShare(parts, draft);
  } catch (error) {
    // A repeat stores nothing, so it needs no room.
    if (!draft.once || !store.logStore.findOnce(draft.once.key, Date.now())) throw error;
  }
  return new Promise((resolve, reject) => {
    replica.publish(draft, (outcome: Outcome) => {
      if (outcome.state === "failed") reject(storageError(outcome.error));
      else if (outcome.state === "duplicate") {
        // A batch of repeats makes no commit, which would otherwise do this.
        store.tables.tally.promised.delete(accountOf(draft));
        resolve(duplicateOf(parts, outcome.id, draft));
      } else resolve(store.messages.toMessage(outcome));
    });
    if (draft.dest !== null && draft.dest !== settings.node) network.requestLink(draft.dest);
  });
}
