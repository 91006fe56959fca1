import { ChatError, type ErrorCode } from "../../errors.js";
import { limits } from "../../limits.js";
import { type Block, blockSchema } from "../../protocol/api/admin-results.js";
import { escapeControls } from "../../text/display.js";
import { formatDuration } from "../../text/units.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedMap, SharedRecord } from "../shared-state/shared-map.js";

const space = "block";

/** The users who may not send. Every node has the list, and ends a timed block by its own wall clock. */
export class Blocks {
  readonly #blocks = new Map<string, { block: Block; endsAt: number }>();
  readonly #listeners = new Set<(user: string) => void>();

  constructor(private readonly sharedMap: SharedMap) {
    for (const record of sharedMap.all(space)) this.#onRecord(record);
    sharedMap.watch(space, (record) => this.#onRecord(record));
  }

  /** The blocks that are in force. */
  get all(): Block[] {
    return [...this.#blocks.keys()].sort().flatMap((user) => this.find(user) ?? []);
  }

  find(user: string): Block | null {
    const found = this.#blocks.get(user);
    return found && Date.now() < found.endsAt ? found.block : null;
  }

  isBlocked(user: string): boolean {
    return this.find(user) !== null;
  }

  /** Throws if the user is blocked, and says by whom and until when. */
  check(user: string, code: ErrorCode = "forbidden"): void {
    const block = this.find(user);
    if (!block) return;
    const { by, until } = block;
    const end = until
      ? `until ${until.replace(/\.\d+Z$/, "Z")}, which is ${formatDuration(Math.max(0, Date.parse(until) - Date.now()))} from now`
      : "until an administrator unblocks you";
    throw new ChatError(code, escapeControls(`${by} has blocked you from sending ${end}.`), {
      blockedBy: by,
      until,
    });
  }

  /** Calls back when a user is blocked, on this node or another. Returns a function that stops the calls. */
  onBlocked(listener: (user: string) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Replaces any earlier block of the user. */
  async block(user: string, by: string, forMs: number | undefined): Promise<Block> {
    if (!this.isBlocked(user) && this.all.length >= limits.blockedUsers) {
      throw new ChatError(
        "limit",
        `${limits.blockedUsers} users are blocked, which is the limit. Unblock some first.`,
      );
    }
    const now = Date.now();
    const until = forMs === undefined ? null : new Date(now + forMs).toISOString();
    const block = { user, by, time: new Date(now).toISOString(), until };
    await this.#write(user, JSON.stringify(block));
    return block;
  }

  unblock(user: string): Promise<void> {
    return this.#write(user, null);
  }

  /**
   * The user is not the record's owner, or they could prevent a block by filling their cap. The record never expires,
   * because a node that was away for long would otherwise bring back an older block.
   */
  #write(user: string, value: string | null): Promise<void> {
    return this.sharedMap.set({ space, key: user, owner: `:${user}`, value, expires: null, final: false });
  }

  #onRecord(record: SharedRecord): void {
    const user = record.key;
    const block = parseValue(blockSchema, record);
    if (!block) this.#blocks.delete(user);
    else
      this.#blocks.set(user, {
        block,
        endsAt: block.until ? Date.parse(block.until) : Number.POSITIVE_INFINITY,
      });
    if (this.isBlocked(user)) for (const listener of this.#listeners) listener(user);
  }
}
