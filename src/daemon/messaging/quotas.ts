import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";
import type { Settings } from "../config/settings.js";
import type { Draft } from "../replication/draft.js";
import { accountOf, audienceSenderOf, importAccount, parseExtra } from "../store/log/extra.js";
import { liveBytes, onceKeyBytes } from "../store/projections/entry-cost.js";
import type { Store } from "../store/store.js";

/** Roughly what a once-key adds to the database and the WAL. */
const keyWriteBytes = 256;

/** Keeps one user from filling the store and pushing out everyone else's messages. */
export class Quotas {
  /** For each account, the bytes that were accepted since the last commit and so are not in the counters yet. */
  readonly #reservedBytes = new Map<string, number>();
  #allReservedBytes = 0;

  constructor(
    private readonly settings: Pick<Settings, "node" | "retainBytes">,
    private readonly store: Pick<Store, "counters" | "audiences" | "onceKeys" | "writes">,
  ) {}

  /** Reserves room for the draft until the next commit. Throws a ChatError if it would exceed a limit. */
  reserve(draft: Draft): void {
    const { counters, audiences, onceKeys, writes } = this.store;
    const { node, retainBytes } = this.settings;
    const account = accountOf(draft);
    const who = account === importAccount ? "Imports" : "You";
    let bytes = liveBytes(draft);
    for (const text of draft.more ?? []) bytes += liveBytes({ text, extra: draft.extra });
    const { live, remains } = counters.usageOf(account);
    const reserved = (this.#reservedBytes.get(account) ?? 0) + bytes;
    const share = (retainBytes * limits.userSharePercent) / 100;
    if (bytes > retainBytes) {
      throw new ChatError(
        "too_large",
        `The message is larger than this node's retain-size of ${formatBytes(retainBytes)}.`,
      );
    }
    // The only user of a store harms nobody, and simply pushes out their own oldest messages.
    const hasOtherUsers = counters.bytes > live;
    if (hasOtherUsers && live + reserved > share) {
      throw new ChatError(
        "limit",
        `${who} would exceed one user's share of the store (${formatBytes(share)}) and push out other people's messages. Delete some messages, wait until they are pruned, or raise retain-size.`,
      );
    }
    if (hasOtherUsers && live + reserved + remains + onceKeys.countOf(account) * onceKeyBytes > 2 * share) {
      throw new ChatError(
        "limit",
        `${who} would exceed twice one user's share of the store (${formatBytes(2 * share)}), counting once-keys and the rows that deleted messages leave. Wait until some are pruned, or raise retain-size.`,
      );
    }
    if (
      audiences.countCreatedBy(account) >= limits.conversationsPerUser &&
      !audiences.find(
        draft.to,
        audienceSenderOf(draft, `${draft.user}@${node}`),
        parseExtra(draft.extra).checked,
      )
    ) {
      throw new ChatError(
        "limit",
        `${who} have started ${limits.conversationsPerUser} conversations, which is the limit. Use one that already exists.`,
      );
    }
    const addsKey = draft.once && !draft.once.lasting && (draft.once.number ?? 0) <= 1;
    if (addsKey && onceKeys.countOf(account) >= limits.onceKeysPerUser) {
      throw new ChatError(
        "limit",
        `${who} have ${limits.onceKeysPerUser} unexpired once-keys, which is the limit. Send without one, or wait until some expire.`,
      );
    }
    const allReserved =
      this.#allReservedBytes + bytes + (draft.once ? keyWriteBytes * (1 + (draft.moreOnce?.length ?? 0)) : 0);
    writes.requireRoom(allReserved);
    this.#reservedBytes.set(account, reserved);
    this.#allReservedBytes = allReserved;
  }

  /** Called after every commit, whether it succeeded or failed. */
  releaseAll(): void {
    if (this.#reservedBytes.size > 0) this.#reservedBytes.clear();
    this.#allReservedBytes = 0;
  }

  /** Called for a duplicate, because a batch of nothing but duplicates makes no commit. */
  release(draft: Draft): void {
    this.#reservedBytes.delete(accountOf(draft));
    if (this.#reservedBytes.size === 0) this.#allReservedBytes = 0;
  }
}
