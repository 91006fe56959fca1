import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Store } from "../store/store.js";
import { idOf } from "./kinds/entry-kind.js";
import { type Reaction, reactionKind, reactionsTo } from "./kinds/reaction.js";
import type { Messages } from "./messages.js";
import { addressFollowing, type Publisher } from "./publisher.js";

function checkRoom(all: Reaction[], user: string): void {
  if (all.filter((reaction) => reaction.user === user).length >= limits.emojiPerUser) {
    throw new ChatError(
      "limit",
      `You have used ${limits.emojiPerUser} different emoji on this message, which is the limit. Those that you took back count too.`,
    );
  }
  if (all.length >= limits.reactionsPerMessage)
    throw new ChatError(
      "limit",
      `This message has ${limits.reactionsPerMessage} reactions, which is the limit.`,
    );
}

/** Turns a local user's reactions into drafts, and publishes them. */
export class Reactions {
  constructor(
    private readonly store: Pick<Store, "entries" | "logStore">,
    private readonly messages: Messages,
    private readonly publisher: Publisher,
  ) {}

  /** Resolves with the message, once the reaction is on disk. One that changes nothing stores nothing. */
  async react(reader: Reader, id: string, emoji: string, remove: boolean): Promise<Message> {
    const { store, messages, publisher } = this;
    const { user, node } = reader;
    const original = messages.getOriginal(id, reader);
    const all = reactionsTo(store.entries, idOf(original));
    const earlier = all.find((reaction) => reaction.user === user && reaction.emoji === emoji);
    const draft = {
      ...addressFollowing(original, node),
      kind: reactionKind.code,
      user,
      text: "",
      level: "info",
      extra: JSON.stringify({
        emoji,
        removed: remove || undefined,
        sender: original.audience.from || undefined,
      }),
    };
    const isPresent = earlier !== undefined && !earlier.removed;
    if (isPresent === remove) {
      if (!earlier) checkRoom(all, user);
      await publisher.publish(draft, original);
    } else {
      reactionKind.checkWrite(draft, original);
      await new Promise<void>((resolve) => store.logStore.sync(resolve));
    }
    return messages.asCurrent(store.entries.at(original.position) ?? original);
  }
}
