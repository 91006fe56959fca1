import type { Client, Level, Message } from "../../client/index.js";
import { Attention, isNoteToSelf } from "../../protocol/model/attention.js";
import { isAtLeast } from "../../protocol/model/levels.js";
import { isRoomOrGroup } from "../../protocol/model/names.js";
import { belongsTo, type Reader } from "../../protocol/model/visibility.js";
import { visibleText } from "../../text/terminal-output.js";

export interface Wanted {
  targets: string[];
  /** Whether mentions in every conversation are wanted besides the targets. They always are if there is no target. */
  mentions: boolean;
  level: Level;
}

/** Highlight words and ignored senders are fetched again when a message arrives and they are older than this. */
const preferencesMs = 1000;

/** Decides which new messages a forwarder passes on. */
export class Selection {
  #attention: Attention | undefined;
  #fetchedAt = 0;

  private constructor(
    private readonly client: Client,
    private readonly reader: Reader,
    private readonly wanted: Wanted,
  ) {}

  static async create(client: Client, wanted: Wanted): Promise<Selection> {
    const { user, node } = await client.call("status", {});
    const targets: string[] = [];
    for (const to of wanted.targets) targets.push((await client.call("resolve", { to })).to);
    const selection = new Selection(client, { user, node }, { ...wanted, targets });
    await selection.#currentAttention();
    return selection;
  }

  /** The targets to subscribe to, or undefined for everything. */
  get subscribed(): string[] | undefined {
    const { targets, mentions } = this.wanted;
    return mentions || targets.length === 0 ? undefined : targets;
  }

  get description(): string {
    const { targets, mentions } = this.wanted;
    if (targets.length === 0) return "your direct messages and mentions";
    return `${targets.join(", ")}${mentions ? " and your mentions" : ""}`;
  }

  async includes(message: Message): Promise<boolean> {
    const { targets, level } = this.wanted;
    if (!isAtLeast(message.level, level)) return false;
    const isDirect = !isRoomOrGroup(message.to);
    // The only other direct messages that a user can read are those that they sent.
    if (isDirect && !isNoteToSelf(message.to, this.reader) && message.to !== `${this.reader.node}:`)
      return false;
    const attention = await this.#currentAttention();
    if (attention.ignores(message)) return false;
    if (targets.length === 0 ? isDirect : targets.some((to) => belongsTo(message, to, this.reader)))
      return true;
    if (this.subscribed) return false;
    return attention.isNews(message) && attention.isMention(message, visibleText(message.text));
  }

  async #currentAttention(): Promise<Attention> {
    if (this.#attention && performance.now() - this.#fetchedAt < preferencesMs) return this.#attention;
    try {
      const [{ words }, { senders }] = await Promise.all([
        this.client.call("highlight", {}),
        this.client.call("ignore", {}),
      ]);
      this.#attention = new Attention({ ...this.reader, highlights: words, ignored: senders });
    } catch (error) {
      // While the daemon restarts, the last answer will do.
      if (!this.#attention) throw error;
    }
    this.#fetchedAt = performance.now();
    return this.#attention;
  }
}
