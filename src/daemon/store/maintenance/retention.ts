import { entryHeaderBytes } from "../../../protocol/model/entry.js";
import type { Audiences } from "../log/audiences.js";
import type { OnceKeys } from "../log/once-keys.js";
import { onceKeyBytes, remainsBytes } from "../projections/entry-cost.js";
import { type Excess, type Pruned, type PrunedTables, Pruner } from "./pruner.js";

export interface RetainedTables extends PrunedTables {
  audiences: Audiences;
  onceKeys: OnceKeys;
}

export interface RetentionEvents {
  /** A step was committed. It pruned entries unless `pruned` is null. */
  committed(pruned: Pruned | null): void;
  failed(error: unknown): void;
  /** Calls back when the WAL has room for another step. */
  whenWalHasRoom(run: () => void): void;
}

/** Pruning removes this fraction more than it must, so that it runs in batches and not after every commit. */
const slack = 0.01;
/** The fraction of `retain-size` that once-keys may take after their messages have gone. */
const spareKeysShare = 1 / 8;
/** Writers wait for pruning once the store is this far over its size. */
const maxExcessBytes = 4 * 1024 * 1024;
const sweepMs = 3_600_000;
const keySweepMs = 1000;
const retryMs = 5000;

/** Decides when entries and once-keys are removed, because they are too old or the store is too large. */
export class Retention {
  readonly #pruner: Pruner;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Number.POSITIVE_INFINITY;
  #sweptAt = Number.NEGATIVE_INFINITY;
  #failing = false;
  #evicting = false;

  constructor(
    private readonly tables: RetainedTables,
    private readonly settings: { retainMs: number; retainBytes: number },
    private readonly events: RetentionEvents,
  ) {
    this.#pruner = new Pruner(tables);
    this.#runIn(0);
  }

  /** Whether entries are being added faster than they are removed. */
  get isBehind(): boolean {
    const { live, all } = this.#excess(0);
    if (this.#failing) return false;
    const keysBehind = this.#evicting && this.#spareKeys().bytes > 2 * this.#maxSpareKeyBytes;
    return keysBehind || Math.max(live, all) > maxExcessBytes;
  }

  onSynced(): void {
    if (this.#failing) return;
    const { live, all } = this.#excess(0);
    const tooLarge = live > 0 || all > 0 || this.#hasTooManyKeys();
    this.#runIn(tooLarge ? 0 : Math.min(this.settings.retainMs, this.#untilKeysExpireMs()));
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#dueAt = Number.NEGATIVE_INFINITY;
  }

  get #maxSpareKeyBytes(): number {
    return this.settings.retainBytes * spareKeysShare;
  }

  #runIn(delayMs: number): void {
    const now = performance.now();
    const dueAt = now + Math.min(delayMs, sweepMs);
    if (dueAt >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = setTimeout(() => this.events.whenWalHasRoom(() => this.#run()), dueAt - now).unref();
  }

  #run(): void {
    if (!this.tables.db.open) return;
    this.#dueAt = Number.POSITIVE_INFINITY;
    try {
      // Keys go first, because they would otherwise count towards the excess that pruning removes.
      const steps = [this.#removeKeys(), this.#prune(), this.#sweep()];
      this.#failing = false;
      this.#runIn(
        steps.includes(true) ? 0 : Math.min(this.#untilEntriesExpireMs(), this.#untilKeysExpireMs()),
      );
    } catch (error) {
      this.#failing = true;
      this.events.failed(error);
      this.#runIn(retryMs);
    }
  }

  #untilEntriesExpireMs(): number {
    const { retainMs } = this.settings;
    const oldest = this.#pruner.oldestArrival;
    const leftMs = oldest === undefined ? sweepMs : oldest + retainMs - this.tables.clock.now();
    return Math.max(leftMs, Math.min(retainMs * slack, 60_000), 50);
  }

  #untilKeysExpireMs(): number {
    return Math.max(this.tables.onceKeys.nextExpiry - Date.now(), keySweepMs);
  }

  /** Messages may take `retain-size`, and twice that together with their remains and the once-keys. */
  #excess(extraFraction: number): Excess {
    const { live, remains } = this.tables.counters.total;
    const over = (bytes: number, max: number) => (bytes > max ? bytes - max * (1 - extraFraction) : 0);
    const keys = this.#evicting ? 0 : this.tables.onceKeys.total * onceKeyBytes;
    const { retainBytes } = this.settings;
    return { live: over(live, retainBytes), all: over(live + remains + keys, 2 * retainBytes) };
  }

  /** Returns whether it pruned anything. */
  #prune(): boolean {
    const pruned = this.#pruner.prune(this.#excess(slack), this.tables.clock.now() - this.settings.retainMs);
    if (pruned) this.events.committed(pruned);
    return pruned !== null;
  }

  /** Returns the least that the keys of removed messages can take, and the account that has the most of them. */
  #spareKeys(): { bytes: number; account: string } {
    const { counters, onceKeys } = this.tables;
    const spare = { bytes: 0, account: "" };
    let most = 0;
    for (const [account, keys] of onceKeys.counts) {
      const { live, remains } = counters.usageOf(account);
      const bytes = Math.max(0, keys - live / entryHeaderBytes - remains / remainsBytes) * onceKeyBytes;
      spare.bytes += bytes;
      if (bytes > most) [most, spare.account] = [bytes, account];
    }
    return spare;
  }

  #hasTooManyKeys(): boolean {
    const max = this.#maxSpareKeyBytes;
    return this.tables.onceKeys.total * onceKeyBytes > max && this.#spareKeys().bytes > max;
  }

  /** Removes a batch of once-keys that have expired or must make room. Returns whether there was anything to do. */
  #removeKeys(): boolean {
    const { transactions, onceKeys } = this.tables;
    const now = Date.now();
    const wasEvicting = this.#evicting;
    this.#evicting = this.#hasTooManyKeys();
    if (onceKeys.nextExpiry <= now) transactions.runToFreeSpace(() => onceKeys.sweep(now));
    else if (this.#evicting)
      transactions.runToFreeSpace(() => onceKeys.evict(this.#spareKeys().account, !wasEvicting));
    else return false;
    this.events.committed(null);
    return this.#evicting || onceKeys.nextExpiry <= now;
  }

  /** Now and then, removes the other rows that have outlived their entries. There is never more to do afterwards. */
  #sweep(): false {
    const { audiences, counters, clock, transactions, logs, projector } = this.tables;
    const now = clock.now();
    if (now - this.#sweptAt < Math.min(sweepMs, this.settings.retainMs)) return false;
    transactions.runToFreeSpace(() => {
      projector.sweep((log, seq) => logs.mayStillArrive(log, seq));
      // An empty audience is kept for a while, because it shows which cursors would skip its pruned messages.
      for (const audience of audiences.all) {
        if (audience.entries > 0 || audience.prunedAt + this.settings.retainMs > now) continue;
        counters.forgetAudience(audience);
      }
      counters.save();
    });
    this.#sweptAt = now;
    this.events.committed(null);
    return false;
  }
}
