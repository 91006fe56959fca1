// What counts as unread and as a mention. The daemon and the chat window both use these rules, so their counts agree.
import type { Message } from "./message.js";
import { SenderList, type Sent } from "./senders.js";
import { type Reader, shortName } from "./visibility.js";

/** In these scripts, the next word or a particle follows a name with no space. */
const unspaced = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{scx=${script}}`)
  .join("");

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** Returns a pattern that finds the user's name as a whole word, with or without an @, in any letter case. */
export function mentionPattern(user: string): RegExp {
  const short = shortName(user);
  // With another domain, the short name is somebody else.
  const names = short === user ? literal(user) : `${literal(user)}|(?<!\\\\)${literal(short)}(?!@)`;
  const letter = `(?![${unspaced}])[\\p{L}\\p{N}_]`;
  // A name that is itself in such a script may be part of any word, so next to other letters it needs its @.
  const bare = new RegExp(`[${unspaced}]`, "u").test(short)
    ? `(?:(?<=@)|(?<!\\p{L})(?=(?:${names})(?!\\p{L})))`
    : "";
  return new RegExp(`(?<!${letter}|[/.-])${bare}(?:${names})(?!\\.?${letter}|[/-])`, "iu");
}

const wordCharacter = `(?![${unspaced}])[\\p{L}\\p{N}]`;
const startsWithWord = new RegExp(`^${wordCharacter}`, "u");
const endsWithWord = new RegExp(`${wordCharacter}$`, "u");

/** A highlight word must be whole, but any punctuation ends a word. So NCCL finds NCCL_ERROR, and gpu07 not gpu070. */
function highlightSource(word: string): string {
  const before = startsWithWord.test(word) ? `(?<!${wordCharacter})` : "";
  const after = endsWithWord.test(word) ? `(?!${wordCharacter})` : "";
  return `${before}${literal(word)}${after}`;
}

/** A user on a node, with the words that they want to hear of and the senders that they do not. */
export interface Interests extends Pick<Reader, "user" | "node"> {
  highlights: readonly string[];
  ignored: readonly string[];
}

/** A job that reports to its user sends as that user, and wants to be noticed. */
export function isNoteToSelf(to: string, { user, node }: Pick<Reader, "user" | "node">): boolean {
  return to === `@${user}` || to === `${user}@${node}`;
}

export function isSentFromHere({ from, via }: Sent, { user, node }: Pick<Reader, "user" | "node">): boolean {
  return !via && from === `${user}@${node}`;
}

/** Applies one user's interests to messages. */
export class Attention {
  /** Finds the user's name and highlight words. It has no groups that capture. */
  readonly pattern: RegExp;
  readonly #ignored: SenderList;

  constructor(readonly interests: Interests) {
    const { user, highlights, ignored } = interests;
    this.pattern = new RegExp(
      [mentionPattern(user).source, ...highlights.map(highlightSource)].join("|"),
      "iu",
    );
    this.#ignored = new SenderList(ignored);
  }

  /** What the user sends from this node is never ignored. */
  ignores(message: Sent): boolean {
    return this.#ignored.includes(message) && !isSentFromHere(message, this.interests);
  }

  /** Whether the message is unread until the user has seen it. Their own count if they are from another node, as a job's are. */
  isNews(message: Sent & Pick<Message, "to">): boolean {
    if (isSentFromHere(message, this.interests)) return isNoteToSelf(message.to, this.interests);
    return !this.#ignored.includes(message);
  }

  /** Whether the message names the user, has a highlight word or answers them. `visible` is its text as a terminal shows it. */
  isMention({ title, replyToUser }: Pick<Message, "title" | "replyToUser">, visible: string): boolean {
    if (replyToUser === this.interests.user) return true;
    return (title !== undefined && this.pattern.test(title)) || this.pattern.test(visible);
  }
}
