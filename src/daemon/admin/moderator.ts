import { setImmediate as nextTurn } from "node:timers/promises";
import { entryBytes } from "../../protocol/model/entry.js";
import type { Message } from "../../protocol/model/message.js";
import { deleteKind } from "../messaging/kinds/delete.js";
import { idOf } from "../messaging/kinds/entry-kind.js";
import type { Messages } from "../messaging/messages.js";
import { addressFollowing, type Publisher } from "../messaging/publisher.js";
import type { Draft } from "../replication/draft.js";
import type { Replica } from "../replication/replica.js";
import type { StoredEntry } from "../store/log/entries.js";
import { erasedExtra } from "../store/log/extra.js";
import type { Store } from "../store/store.js";

/** One commit erases at most this much, and fewer messages if it would block the event loop for longer than `ms`. */
const batch = { minMessages: 16, maxMessages: 256, bytes: 1024 * 1024, ms: 10 };
/** Roughly what one delete adds to the WAL. */
const writeBytes = 8192;
/** No user has this name, so waiting for the disk is not held against the administrator's own messages. */
const pacedAs = ":admin";

/** What `erase` has done so far. It stays right if `erase` rejects. */
export interface Progress {
  erased: number;
}

interface ModeratorServices {
  node: string;
  store: Pick<Store, "entries" | "pacer" | "logStore">;
  replica: Pick<Replica, "flush">;
  messages: Pick<Messages, "findToRevise">;
  publisher: Pick<Publisher, "publish">;
}

/** Erases messages whoever may read them, and gives nothing of them to its caller. */
export class Moderator {
  #batchSize = batch.minMessages;

  constructor(private readonly services: ModeratorServices) {}

  has(id: string): boolean {
    return this.#find(id) !== null;
  }

  /** Resolves when the deletes are on disk. It passes over messages that are missing or already erased. */
  async erase(ids: readonly string[], by: string, progress: Progress, stop: AbortSignal): Promise<void> {
    const { store, replica, publisher } = this.services;
    for (let next = 0; next < ids.length; ) {
      const end = Math.min(ids.length, next + this.#batchSize);
      await store.pacer.admit(pacedAs, (end - next) * writeBytes);
      stop.throwIfAborted();
      // A delete that is waiting for its commit must be seen.
      replica.flush();
      const originals = new Map<string, StoredEntry>();
      const startedAt = performance.now();
      for (let bytes = 0; next < end && bytes < batch.bytes; next++) {
        const original = this.#find(ids[next] as string);
        if (!original || this.#isErased(original)) continue;
        originals.set(idOf(original), original);
        bytes += entryBytes(original.entry);
      }
      const deletes: Promise<Message>[] = [];
      for (const original of originals.values())
        deletes.push(publisher.publish(this.#draft(original, by), original));
      replica.flush();
      this.#fitBatchSize(deletes.length, performance.now() - startedAt);
      await (deletes.length > 0 ? Promise.all(deletes) : nextTurn());
      progress.erased += deletes.length;
    }
  }

  /** Resolves when every delete that is stored here is on disk, including those that came from peers. */
  sync(): Promise<void> {
    return new Promise((resolve) => this.services.store.logStore.sync(resolve));
  }

  #fitBatchSize(erased: number, tookMs: number): void {
    if (erased === 0) return;
    const fitting = Math.min(Math.floor((erased * batch.ms) / tookMs), 2 * this.#batchSize);
    this.#batchSize = Math.max(batch.minMessages, Math.min(fitting, batch.maxMessages));
  }

  #find(id: string): StoredEntry | null {
    return this.services.messages.findToRevise(id, () => true);
  }

  #isErased(original: StoredEntry): boolean {
    const { entries } = this.services.store;
    return original.entry.erased || entries.newestReferringTo(idOf(original), deleteKind.code) !== null;
  }

  /**
   * The delete is written in the name of the original's sender, because the sender decides who may read it. In the
   * administrator's name it would miss the sender's own windows, and show the administrator a direct message's target.
   */
  #draft(original: StoredEntry, deletedBy: string): Draft {
    const { entry, log } = original;
    const kept = JSON.parse(erasedExtra(entry.extra) ?? "{}") as object;
    return {
      ...addressFollowing(original, this.services.node),
      kind: deleteKind.code,
      user: entry.user,
      text: "",
      level: "info",
      extra: JSON.stringify({ ...kept, deletedBy, origin: log.origin }),
    };
  }
}
