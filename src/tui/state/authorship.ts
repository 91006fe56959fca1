import type { Message } from "../../protocol/model/message.js";
import { isRoomOrGroup, splitSender } from "../../protocol/model/names.js";
import { mentionPattern, type Reader } from "../../protocol/model/visibility.js";
import { visibleText } from "../../text/terminal-output.js";

/** Whether the user may edit and delete the message. */
export function isOwn({ from, via }: Message, me: Reader): boolean {
  return !via && splitSender(from).user === me.user;
}

/** Whether the user sent it from this node, which is the only one that knows if it was delivered. */
export function isSentFromHere({ from, via }: Message, me: Reader): boolean {
  return !via && from === `${me.user}@${me.node}`;
}

/** Whether the message adds to the unread count. This is the rule that the daemon's `rooms` method uses. */
export function countsAsUnread(message: Message, me: Reader): boolean {
  // A job that writes to its own user wants to be noticed.
  const toSelf = message.to === `@${me.user}` || message.to === `${me.user}@${me.node}`;
  return !message.replaces && !message.deleted && (toSelf || !isSentFromHere(message, me));
}

export function needsAttention(message: Message, me: Reader): boolean {
  return countsAsUnread(message, me) && (!isRoomOrGroup(message.to) || isMention(message, me));
}

const mentionCache = new WeakMap<Message, boolean>();

function isMention(message: Message, me: Reader): boolean {
  const found = mentionCache.get(message) ?? mentionOf(me).test(visibleText(message.text));
  mentionCache.set(message, found);
  return found;
}

const mentions = new WeakMap<Reader, RegExp>();

export function mentionOf(me: Reader): RegExp {
  const pattern = mentions.get(me) ?? mentionPattern(me.user);
  mentions.set(me, pattern);
  return pattern;
}
