import { setImmediate as nextTurn } from "node:timers/promises";
import { ChatError, messageOf } from "../../errors.js";
import type { Params, Result } from "../../protocol/api/methods.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { quoted } from "../../text/display.js";
import type { History } from "../messaging/history.js";
import type { Replica } from "../replication/replica.js";
import type { Store } from "../store/store.js";
import type { AdminLog } from "./admin-log.js";
import { MessageSelection } from "./message-selection.js";
import type { Moderator, Progress } from "./moderator.js";

interface DeletionServices {
  store: Pick<Store, "survey" | "entries" | "audiences" | "cursors">;
  replica: Pick<Replica, "catalog" | "flush">;
  history: Pick<History, "positionOf">;
  moderator: Moderator;
  log: AdminLog;
}

const namedInError = 5;

function notFound(missing: string[], deleted: string[]): ChatError {
  const more = missing.length > namedInError ? ` and ${missing.length - namedInError} more` : "";
  const names = missing.slice(0, namedInError).map(quoted).join(", ") + more;
  const hint = missing.every(parseMessageId)
    ? "A message to one node is stored only at its two ends, so erase it at one of those. Otherwise it has not arrived yet, or has been pruned."
    : "Use `history --ids` to see the ids of messages.";
  const rest = deleted.length > 0 ? "\nThe other messages were erased." : "";
  return new ChatError("not_found", `There is no message ${names} on this node. ${hint}${rest}`, {
    missing,
    deleted,
  });
}

/** The two forms of `admin delete`. */
export class Deletions {
  constructor(private readonly services: DeletionServices) {}

  /** A wrong id does not hold up the others, because one of them may be a secret. */
  async byIds(admin: Reader, ids: readonly string[], stop: AbortSignal): Promise<Result<"admin.delete">> {
    const { moderator } = this.services;
    const deleted: string[] = [];
    const missing: string[] = [];
    for (const id of new Set(ids)) {
      stop.throwIfAborted();
      (moderator.has(id) ? deleted : missing).push(id);
      await nextTurn();
    }
    if (deleted.length > 0) await this.#erase(admin, deleted.join(" "), [deleted], stop);
    if (missing.length > 0) throw notFound(missing, deleted);
    return { deleted };
  }

  async inBulk(
    admin: Reader,
    params: Params<"admin.deleteFrom">,
    stop: AbortSignal,
  ): Promise<Result<"admin.deleteFrom">> {
    const { store, replica, history } = this.services;
    const selection = new MessageSelection(params, store, replica);
    replica.flush();
    const through =
      params.through === undefined ? store.entries.lastPosition : history.positionOf(params.through);
    const steps = selection.ids(through, stop);
    let count = 0;
    if (params.dryRun) for await (const ids of steps) count += ids.length;
    else count = await this.#erase(admin, selection.description, steps, stop);
    return { count, cursor: store.cursors.at(through) };
  }

  /** The log gets its line first, so that a crash cannot leave erased messages that it does not account for. */
  async #erase(
    { user, node }: Reader,
    subject: string,
    steps: AsyncIterable<string[]> | Iterable<string[]>,
    stop: AbortSignal,
  ): Promise<number> {
    const { moderator, log } = this.services;
    const progress: Progress = { erased: 0 };
    const line = await log.record(user, "delete", subject);
    try {
      for await (const ids of steps) await moderator.erase(ids, `${user}@${node}`, progress, stop);
      await moderator.sync();
      return progress.erased;
    } catch (error) {
      const { erased } = progress;
      if (erased === 0 || !(error instanceof ChatError)) throw error;
      const advice = `${erased} messages were erased before that. Run it again to erase the rest.`;
      throw new ChatError(error.code, `${messageOf(error)}\n${advice}`, { count: erased });
    } finally {
      await line.setCount(progress.erased);
    }
  }
}
