import { Attention, type Interests } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import { isRoomOrGroup, splitSender } from "../../protocol/model/names.js";
import { visibleText } from "../../text/terminal-output.js";

const attentions = new WeakMap<Interests, { attention: Attention; mentions: WeakMap<Message, boolean> }>();

function cacheFor(me: Interests) {
  const cache = attentions.get(me) ?? {
    attention: new Attention(me),
    mentions: new WeakMap<Message, boolean>(),
  };
  attentions.set(me, cache);
  return cache;
}

export function attentionOf(me: Interests): Attention {
  return cacheFor(me).attention;
}

/** Whether the user may edit and delete the message. */
export function isOwn({ from, via }: Message, me: Interests): boolean {
  return !via && splitSender(from).user === me.user;
}

/** Whether the message adds to the unread count. */
export function countsAsUnread(message: Message, me: Interests): boolean {
  return !message.replaces && !message.deleted && !message.reaction && attentionOf(me).isNews(message);
}

/** Whether the message belongs in the mentions view. */
export function isMention(message: Message, me: Interests): boolean {
  const { attention, mentions } = cacheFor(me);
  const found =
    mentions.get(message) ??
    (countsAsUnread(message, me) && attention.isMention(message, visibleText(message.text)));
  mentions.set(message, found);
  return found;
}

export function needsAttention(message: Message, me: Interests): boolean {
  return isRoomOrGroup(message.to) ? isMention(message, me) : countsAsUnread(message, me);
}
