import { Attention, type Interests } from "../../../protocol/model/attention.js";
import { isAtLeast } from "../../../protocol/model/levels.js";
import type { Level } from "../../../protocol/model/message.js";
import { SenderList } from "../../../protocol/model/senders.js";
import { shortName } from "../../../protocol/model/visibility.js";
import type { Steps } from "../workers/serve-tasks.js";
import { filterFor, type MessageReader, type RowFilter, wordsOf } from "./message-reader.js";
import { isUnreadMention, type ReadState } from "./read-state.js";
import { drawText, hasControls, Matcher, parseSearch, type Search } from "./words.js";

/** What a message must be, to get on a page. An erased message meets no criteria. */
export interface Criteria {
  search?: Search | undefined;
  senders?: string[] | undefined;
  /** The lowest level. */
  level?: Level | undefined;
  hasFile?: boolean | undefined;
  /** The message must be a mention for this user, and with `unread` one that they have not read. */
  mentions?: { interests: Interests; unread?: ReadState | undefined } | undefined;
}

/** Every message that meets the criteria has all the words of one of these lists. With no list, the index cannot help. */
export function wordListsOf({ search, mentions }: Criteria): string[][] {
  const wanted = mentions ? [shortName(mentions.interests.user), ...mentions.interests.highlights] : [];
  const lists = search ? [search.words] : wanted.map((text) => parseSearch(text)?.words ?? []);
  return lists.every((words) => words.length > 0) ? lists : [];
}

/** Tests messages against criteria. `rowFilter` lets SQL rule most of them out, and `matches` decides on the rest. */
export class MessageTest {
  readonly #matcher: Matcher | undefined;
  readonly #senders: SenderList | undefined;
  readonly #attention: Attention | undefined;
  readonly #needsOnlyText: boolean;

  constructor(
    private readonly store: MessageReader,
    private readonly criteria: Criteria,
  ) {
    const { search, senders, level, hasFile, mentions } = criteria;
    this.#matcher = search && new Matcher(search);
    this.#senders = senders && new SenderList(senders);
    this.#attention = mentions && new Attention(mentions.interests);
    this.#needsOnlyText = !(senders || level || hasFile || mentions);
  }

  rowFilter(audiences: number[]): RowFilter {
    const [senders, pattern] = [this.#senders, this.#attention?.pattern];
    return {
      starts: this.criteria.mentions?.unread?.starts ?? filterFor(audiences).starts,
      mayMatch: this.#matcher?.mayMatch ?? (pattern && ((text) => hasControls(text) || pattern.test(text))),
      wantsSender: senders && ((sender) => senders.includes(sender)),
    };
  }

  /** `plainText` is the message's text if it has nothing else to search, and otherwise null. */
  *matches(position: number, plainText: string | null): Steps<boolean> {
    const [matcher, attention] = [this.#matcher, this.#attention];
    if (matcher && this.#needsOnlyText && plainText !== null) return yield* matcher.matches(plainText);
    const { level = "info", hasFile, mentions } = this.criteria;
    const message = this.store.shown(position);
    if (!message || !isAtLeast(message.level, level) || (hasFile && message.fileName === undefined))
      return false;
    if (this.#senders && !this.#senders.includes(message)) return false;
    if (mentions?.unread && !isUnreadMention(mentions.unread, message)) return false;
    if (attention)
      return attention.isNews(message) && attention.isMention(message, yield* drawText(message.text));
    return !matcher || (yield* matcher.matches(wordsOf(message)));
  }
}
