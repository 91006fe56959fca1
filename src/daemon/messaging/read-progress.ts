import { conversationOf, type Reader } from "../../protocol/model/visibility.js";
import type { Preferences } from "../preferences/preferences.js";
import type { Audience } from "../store/log/audiences.js";
import type { ReadMarker } from "../store/read-markers.js";
import type { LogMarks, ReadState } from "../store/search/read-state.js";

/** What a user has read of some audiences. */
export interface Progress extends ReadState {
  /** The position up to which a conversation is known to be read, or null if the user has no marker for it. */
  positionIn(conversation: string): number | null;
  /** Notes that a conversation has nothing unread up to this position. It matters only if it was read elsewhere. */
  advance(conversation: string, position: number): void;
}

/** Adds what users have read on other nodes to their markers in this store. */
export class ReadProgress {
  /** How far each user's shared markers were found to reach in this store, so that no count looks at those entries again. */
  readonly #reached = new Map<string, Map<string, number>>();

  constructor(private readonly preferences: Pick<Preferences, "markers" | "seenMentions">) {}

  of(reader: Reader, audiences: readonly Audience[], local: ReadonlyMap<string, ReadMarker>): Progress {
    const { user } = reader;
    const shared = this.preferences.markers.of(user, local);
    const reached = this.#reached.get(user) ?? new Map<string, number>();
    for (const conversation of reached.keys()) if (!shared.has(conversation)) reached.delete(conversation);
    const positionIn = (conversation: string) => {
      const [here, elsewhere] = [local.get(conversation)?.read ?? null, reached.get(conversation)];
      return elsewhere === undefined ? here : Math.max(here ?? 0, elsewhere);
    };
    const starts = new Map<number, number>();
    const marks = new Map<number, LogMarks>();
    for (const audience of audiences) {
      const conversation = conversationOf(audience, reader);
      const start = positionIn(conversation) ?? 0;
      starts.set(audience.id, start);
      const its = shared.get(conversation);
      if (its && audience.lastPosition > start) marks.set(audience.id, its);
    }
    return {
      starts,
      marks,
      seen: this.preferences.seenMentions.of(user),
      positionIn,
      advance: (conversation, position) => {
        if (!shared.has(conversation) || position <= (positionIn(conversation) ?? 0)) return;
        this.#reached.set(user, reached.set(conversation, position));
      },
    };
  }
}
