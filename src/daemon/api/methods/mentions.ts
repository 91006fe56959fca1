import { ChatError } from "../../../errors.js";
import { parseSender } from "../../../protocol/model/senders.js";
import type { Reader } from "../../../protocol/model/visibility.js";
import { quoted } from "../../../text/display.js";
import type { Mentions } from "../../messaging/mentions.js";
import type { Targets } from "../../messaging/targets.js";
import type { Preferences } from "../../preferences/preferences.js";
import type { Handlers } from "../handlers.js";

interface MentionServices {
  mentions: Mentions;
  preferences: Pick<Preferences, "highlights" | "ignored">;
  targets: Pick<Targets, "isNode">;
}

function parseHighlight(text: string): string {
  const word = text.trim().normalize("NFC");
  if (/^[^\p{Cc}\p{Cs}]+$/u.test(word)) return word;
  throw new ChatError(
    "invalid",
    `${quoted(text)} is not a highlight word. It must be one line, and not be empty.`,
  );
}

/** These lists apply to every conversation, so a token that is limited to some may only read them. */
function checkMayChange({ scope }: Reader, changes: number): void {
  if (scope && changes > 0)
    throw new ChatError(
      "forbidden",
      "A token that is limited to some targets cannot change your preferences.",
    );
}

export function mentionMethods({
  mentions,
  preferences: { highlights, ignored },
  targets,
}: MentionServices): Handlers<"mentions" | "mentions.read" | "unread" | "highlight" | "ignore"> {
  /** The bare name of a node means that node. A user of the same name is written with an @. */
  const senderIn = (text: string) => parseSender(targets.isNode(text.toLowerCase()) ? `${text}:` : text);

  return {
    mentions: (params, { reader }) => mentions.page(reader, params),

    async "mentions.read"({ ids }, { reader }) {
      await mentions.markRead(reader, ids);
      return {};
    },

    unread: ({ ids }, { reader }) => ({ ids: mentions.unreadAmong(reader, ids) }),

    async highlight({ add = [], remove = [] }, { reader }) {
      checkMayChange(reader, add.length + remove.length);
      return {
        words: await highlights.change(reader.user, add.map(parseHighlight), remove.map(parseHighlight)),
      };
    },

    async ignore({ add = [], remove = [] }, { reader }) {
      checkMayChange(reader, add.length + remove.length);
      const removed = remove.flatMap((text) => [parseSender(text), senderIn(text)]);
      return { senders: await ignored.change(reader.user, add.map(senderIn), removed) };
    },
  };
}
