import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { entryBytes } from "../../protocol/model/entry.js";
import { formatBytes } from "../../text/units.js";
import type { Settings } from "../config/settings.js";
import type { Draft } from "../replication/committer.js";
import { accountOf, importAccount } from "../store/log/extra.js";
import type { Store } from "../store/store.js";

/** Keeps one user from filling the store and pushing out everyone else's messages. */
export class Quotas {
  /** For each account, the bytes that were accepted since the last commit and so are not in the counters yet. */
  readonly #reservedBytes = new Map<string, number>();

  constructor(
    private readonly settings: Pick<Settings, "node" | "retainBytes">,
    private readonly store: Pick<Store, "counters" | "audiences" | "onceKeys">,
  ) {}

  /** Reserves room for the draft until the next commit. Throws a ChatError if it would exceed a limit. */
  reserve(draft: Draft): void {
    const { counters, audiences, onceKeys } = this.store;
    const { node, retainBytes } = this.settings;
    const account = accountOf(draft);
    const who = account === importAccount ? "Imports" : "You";
    const bytes = entryBytes(draft);
    const used = counters.bytesOf(account);
    const reserved = (this.#reservedBytes.get(account) ?? 0) + bytes;
    const share = (retainBytes * limits.userSharePercent) / 100;
    if (bytes > retainBytes) {
      throw new ChatError(
        "too_large",
        `The message is larger than this node's retain-size of ${formatBytes(retainBytes)}.`,
      );
    }
    // The only user of a store harms nobody, and simply pushes out their own oldest messages.
    if (used + reserved > share && counters.bytes > used) {
      throw new ChatError(
        "limit",
        `${who} would exceed one user's share of the store (${formatBytes(share)}) and push out other people's messages. Delete some messages, wait until they are pruned, or raise retain-size.`,
      );
    }
    if (
      audiences.countCreatedBy(account) >= limits.conversationsPerUser &&
      !audiences.find(draft.to, `${draft.user}@${node}`)
    ) {
      throw new ChatError(
        "limit",
        `${who} have started ${limits.conversationsPerUser} conversations, which is the limit. Use one that already exists.`,
      );
    }
    if (draft.once && !draft.once.lasting && onceKeys.countOf(account) >= limits.onceKeysPerUser) {
      throw new ChatError(
        "limit",
        `${who} have ${limits.onceKeysPerUser} unexpired once-keys, which is the limit. Send without one, or wait until some expire.`,
      );
    }
    this.#reservedBytes.set(account, reserved);
  }

  /** Called after every commit, whether it succeeded or failed. */
  releaseAll(): void {
    if (this.#reservedBytes.size > 0) this.#reservedBytes.clear();
  }

  /** Called for a duplicate, because a batch of nothing but duplicates makes no commit. */
  release(draft: Draft): void {
    this.#reservedBytes.delete(accountOf(draft));
  }
}
