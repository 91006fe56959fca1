import type { Message } from "../../protocol/model/message.js";
import { splitSender } from "../../protocol/model/names.js";
import { mentionPattern, type Reader } from "../../protocol/model/visibility.js";

/** The user may edit and delete it. */
export function isOwn({ from, via }: Message, me: Reader): boolean {
  return !via && splitSender(from).user === me.user;
}

/** This node knows whether it was delivered. */
export function isSentFromHere({ from, via }: Message, me: Reader): boolean {
  return !via && from === `${me.user}@${me.node}`;
}

/** It counts as unread until it is read, by the rule of the daemon's `rooms`. */
export function isNews(message: Message, me: Reader): boolean {
  // A job that writes to its own user wants to be noticed.
  const toSelf = message.to === `@${me.user}` || message.to === `${me.user}@${me.node}`;
  return !message.replaces && !message.deleted && (toSelf || !isSentFromHere(message, me));
}

export function callsFor(message: Message, me: Reader): boolean {
  return isNews(message, me) && (!message.to.startsWith("#") || mentionOf(me).test(message.text));
}

const mentions = new WeakMap<Reader, RegExp>();

export function mentionOf(me: Reader): RegExp {
  const pattern = mentions.get(me) ?? mentionPattern(me.user);
  mentions.set(me, pattern);
  return pattern;
}
