import { ChatError } from "../../errors.js";
import { quoted } from "../../text/display.js";
import type { Message } from "./message.js";
import { isSender } from "./names.js";

export type Sent = Pick<Message, "from" | "via">;

/** An imported sender has up to 255 characters, and its cluster's name follows. */
export const senderLength = 320;
const senderPattern = new RegExp(`^[^\\s\\p{C}#@][^\\s\\p{C}]{0,${senderLength - 1}}$`, "u");
const maxRemembered = 4096;

/** Returns the usual spelling of `alice`, `@alice`, `alice@node1`, `node1:` or, for an import, `alice/east`. */
export function parseSender(text: string): string {
  const name = text.replace(/^@/, "");
  if (senderPattern.test(name)) return name.endsWith(":") ? name.toLowerCase() : name;
  throw new ChatError("invalid", `${quoted(text)} is not a sender. Write alice, alice@node1 or node1:.`);
}

/** Another cluster's alice is a different person, so an import matches only a name that ends with its cluster. */
function isFrom(wanted: string, { from, via }: Sent): boolean {
  if (via === undefined) return isSender(wanted, from);
  return wanted.endsWith(`/${via}`) && isSender(wanted.slice(0, -via.length - 1), from);
}

/** Tells whether a message is from any of some senders. A flood comes from few senders, so it remembers its answers. */
export class SenderList {
  readonly #answers = new Map<string, boolean>();

  constructor(readonly names: readonly string[]) {}

  includes(message: Sent): boolean {
    if (this.names.length === 0) return false;
    const key = message.via === undefined ? message.from : `${message.from} ${message.via}`;
    let answer = this.#answers.get(key);
    if (answer === undefined) {
      if (this.#answers.size >= maxRemembered) this.#answers.clear();
      answer = this.names.some((name) => isFrom(name, message));
      this.#answers.set(key, answer);
    }
    return answer;
  }
}

/** Writes an import's cluster after its sender, so that it never passes for a local user. It is not safe to print. */
export function formatSender({ from, via }: Sent): string {
  return via ? `${from}/${via}` : from;
}
