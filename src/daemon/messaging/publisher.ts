import assert from "node:assert/strict";
import { ChatError, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import { fitsInMessage, originalKind } from "../../protocol/model/entry.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import { isGroupTarget } from "../../protocol/model/names.js";
import { fitsInRow } from "../../protocol/wire/rows.js";
import { formatBytes } from "../../text/units.js";
import { wellFormed } from "../../text/well-formed.js";
import type { Network } from "../links/network.js";
import type { Draft } from "../replication/draft.js";
import type { Replica } from "../replication/replica.js";
import type { StoredEntry } from "../store/log/entries.js";
import { type KindTable, parseBody } from "../store/projections/kind-table.js";
import type { Store } from "../store/store.js";
import type { GroupAccess } from "./group-access.js";
import { type EntryKind, idOf } from "./kinds/entry-kind.js";
import type { Messages } from "./messages.js";
import type { Quotas } from "./quotas.js";

export type Address = Pick<Draft, "to" | "dest" | "ref">;

/** Returns the other end of a message to one node, or null for a message that goes to every node. */
export function otherEnd({ log }: StoredEntry, node: string): string | null {
  return log.dest === node ? log.origin : log.dest;
}

/** Returns the address of an entry that refers to this message. Such an entry goes wherever the message went. */
export function addressFollowing(original: StoredEntry, node: string): Address {
  return { to: original.entry.to, dest: otherEnd(original, node), ref: idOf(original) };
}

/** Checks a message's text, and returns it as it will be stored. */
export function checkText(text: string | undefined, mayBeEmpty: boolean): string {
  if (!text && !mayBeEmpty) throw new ChatError("invalid", "The text is empty, so there is nothing to send.");
  if (text && !fitsInMessage(text)) {
    const max = formatBytes(limits.textBytes);
    throw new ChatError("too_large", `The text is longer than ${max}. Shorten it, or send it as a file.`);
  }
  return wellFormed(text ?? "");
}

function outOfTurnError({ turn }: Draft): ChatError {
  if (!turn) {
    const text =
      "The producer's number is neither that of its last send nor the next one, or the producer has expired. Nothing was stored. If this was a retry, look in the history before you send it again.";
    return new ChatError("unsure", text);
  }
  const { stored } = turn.tally;
  const text = `The offset is ${turn.offset}, but this connection's batches have stored ${stored} messages, so nothing was stored. An earlier batch was probably refused or cut short.`;
  return new ChatError("invalid", text, { offset: stored });
}

interface PublisherServices {
  node: string;
  kinds: KindTable<EntryKind>;
  messages: Messages;
  quotas: Quotas;
  groupAccess: Pick<GroupAccess, "checkedDraft">;
  store: Pick<Store, "entries" | "onceKeys">;
  replica: Pick<Replica, "publish">;
  network: Pick<Network, "requestLink">;
}

/** Every entry that this node writes goes through here, so that none can skip the rules of its kind. */
export class Publisher {
  /** The duplicates of one commit share their answer, because each may be a short request that repeats a long text. */
  readonly #duplicates = new Map<string, Message>();

  constructor(private readonly services: PublisherServices) {}

  /**
   * Gives the draft its place in the order at once, and resolves when it is on disk. `original` is the message that
   * `draft.ref` names. A draft that breaks a rule is refused by throwing, before the call returns.
   */
  publish(given: Draft, original: StoredEntry | null = null): Promise<Message> {
    const { node, messages, quotas, groupAccess, replica, network } = this.services;
    const checked = isGroupTarget(given.to) ? groupAccess.checkedDraft(given, original) : given;
    const draft = this.#check(checked, original).exemptFromQuotas ? checked : this.#reserve(checked);
    const { more } = draft;
    return new Promise((resolve, reject) => {
      replica.publish(draft, (outcome) => {
        if (outcome.state === "failed") return reject(storageError(outcome.error));
        if (outcome.state === "stored") {
          const message = messages.asSent(outcome);
          return resolve(more ? { ...message, count: outcome.messages } : message);
        }
        quotas.release(draft);
        if (outcome.state === "out of turn") return reject(outOfTurnError(draft));
        const first = this.#duplicateOf(outcome.id, draft);
        resolve(more ? { ...first, count: outcome.messages } : first);
      });
      if (draft.dest !== null && draft.dest !== node) network.requestLink(draft.dest);
    });
  }

  /** Returns as much of the draft as there is room for. Throws if there is none for its first message. */
  #reserve(draft: Draft): Draft {
    const { quotas, store } = this.services;
    try {
      quotas.reserve(draft);
    } catch (error) {
      const { once, more } = draft;
      // A duplicate stores nothing, so it needs no room.
      if (once && store.onceKeys.find(once.key, Date.now())?.number === (once.number ?? 0)) return draft;
      if (!more?.length) throw error;
      return this.#reserve({ ...draft, more: more.slice(0, more.length >> 1) });
    }
    return draft;
  }

  #check(draft: Draft, original: StoredEntry | null): EntryKind {
    // Peers would reject such an entry on every retry, which would block this node's log for good.
    if (!fitsInRow(draft)) {
      throw new ChatError(
        "too_large",
        `Other nodes would reject this entry, so it was not stored. Its extra fields may have at most ${limits.extraLength} characters, and its kind may be at most ${limits.entryKind}.`,
      );
    }
    const kind = this.services.kinds.get(draft.kind);
    assert(kind, "A draft's kind must be in the table of kinds.");
    // A message with nothing but text always matches its schema, and nearly every send is one.
    const plain = draft.kind === originalKind && draft.ref === null && draft.extra === null;
    const issue = plain ? undefined : parseBody(kind, draft).error?.issues[0];
    if (issue)
      throw new ChatError("invalid", `The entry's ${issue.path.join(".")} is not valid. ${issue.message}.`);
    assert(
      draft.ref === (original && idOf(original)),
      "A draft must come with the message that it refers to.",
    );
    kind.checkWrite(draft, original);
    assert(
      !original || draft.to === original.entry.to,
      "An entry must have the same target as its original.",
    );
    return kind;
  }

  /** Returns the message that first used the once-key. If that has been pruned, the draft stands in under its id. */
  #duplicateOf(id: string, draft: Draft): Message {
    const { node, messages, store } = this.services;
    const shared = this.#duplicates.get(id);
    if (shared) return shared;
    if (this.#duplicates.size === 0) queueMicrotask(() => this.#duplicates.clear());
    const first = store.entries.find(id) ?? {
      entry: { ...draft, stamp: 0, time: Date.now(), erased: false },
      log: { id: parseMessageId(id)?.log ?? "", origin: node, dest: draft.dest, born: 0 },
      seq: 0,
      position: store.entries.prunedThrough,
    };
    const message: Message = { ...messages.asSent(first), id, duplicate: true };
    this.#duplicates.set(id, message);
    return message;
  }
}
