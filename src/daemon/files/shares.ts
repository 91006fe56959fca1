import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { fileCost } from "../../protocol/model/file-cost.js";
import { formatBytes } from "../../text/units.js";

export interface FileUsage {
  /** The total cost of the stored files that a user has sent from this node. */
  bytesOf(user: string): number;
}

/** Keeps each user's stored files, uploads and fetches in progress within their share of `retain-files`. */
export class Shares {
  readonly #shareBytes: number;
  /** The cost of each transfer in progress, by user. */
  readonly #transfers = new Map<string, Map<object, number>>();

  constructor(
    maxBytes: number,
    private readonly usage: FileUsage,
  ) {
    this.#shareBytes = (maxBytes * limits.userSharePercent) / 100;
  }

  /** Throws unless the user has room for a new transfer of this size, or for `transfer` to grow to it. */
  check(user: string, size: number, transfer?: object): void {
    let otherBytes = 0;
    for (const [other, bytes] of this.#transfers.get(user) ?? []) if (other !== transfer) otherBytes += bytes;
    const bytes = this.usage.bytesOf(user) + fileCost(size);
    if (bytes + otherBytes <= this.#shareBytes) return;
    const advice =
      otherBytes > 0
        ? "Wait for your other uploads and downloads to finish, delete old messages with files"
        : "Delete old messages with files";
    throw new ChatError(
      "limit",
      `This would take your files past your share of ${formatBytes(this.#shareBytes)} on this node. ${advice}, or ask for a higher retain-files.`,
    );
  }

  hasTransfers(user: string): boolean {
    return this.#transfers.has(user);
  }

  charge(user: string, size: number, transfer: object): void {
    const transfers = this.#transfers.get(user) ?? new Map<object, number>();
    this.#transfers.set(user, transfers.set(transfer, fileCost(size)));
  }

  refund(user: string, transfer: object): void {
    const transfers = this.#transfers.get(user);
    transfers?.delete(transfer);
    if (transfers?.size === 0) this.#transfers.delete(user);
  }
}
