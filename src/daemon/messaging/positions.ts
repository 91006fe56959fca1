import { ChatError } from "../../errors.js";
import { formatMark, type Position, parseMark } from "../../protocol/model/position.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Settings } from "../config/settings.js";
import type { Store } from "../store/store.js";
import type { History, SubscriptionStart } from "./history.js";
import type { Messages } from "./messages.js";
import { AudienceFilter } from "./visibility.js";

interface PositionServices {
  settings: Pick<Settings, "node" | "retainMs">;
  store: Pick<Store, "entries" | "cursors" | "searcher" | "clock">;
  messages: Pick<Messages, "audiencesIn">;
  history: Pick<History, "positionOf">;
}

/** Lets a subscription that began on one node continue on another, where messages arrived in a different order. */
export class Positions {
  constructor(private readonly services: PositionServices) {}

  /** Describes where a new subscription starts. */
  async describe(reader: Reader, { position, since }: SubscriptionStart): Promise<Position> {
    const { settings, store, messages } = this.services;
    const now = Date.now() * 1000;
    // What this node has pruned has no mark, and another node may keep it for longer.
    const prunedBefore = store.entries.prunedThrough > 0 ? Math.min(now, this.#oldestStamp()) : 0;
    // Marks from all that the user may read are found much sooner than those of one quiet room, and do as well.
    const audiences = messages.audiencesIn(new AudienceFilter(reader)).map(({ id }) => id);
    const query = { audiences, through: position, floor: Math.max(0, prunedBefore - 1) };
    const { marks, floor } = await store.searcher.marks(reader.user, query);
    const newest = marks.reduce((latest, { stamp }) => Math.max(latest, stamp), prunedBefore);
    const began = position === since.through ? now : newest;
    return {
      marks: marks.map(formatMark),
      floor,
      node: settings.node,
      began,
      upToDate: began,
      since: since.time,
      cursor: store.cursors.at(position),
    };
  }

  /** Moves a subscription's start to the position. Throws `bad_cursor` if messages after it may have been pruned. */
  async resume({ filter, since }: SubscriptionStart, from: Position): Promise<SubscriptionStart> {
    const { settings, store, messages, history } = this.services;
    const seen = new Map(from.marks.map(parseMark).map(({ log, seq }) => [log, seq]));
    const addressed = from.node === settings.node ? from.floor : Math.max(from.floor, from.began);
    const startAfter = (position: number): SubscriptionStart => ({
      filter,
      position,
      since: { time: from.since, through: since.through },
      // A node that is behind gets later what the reader has had already, so this test lasts.
      hasHad({ log, seq, entry }) {
        const mark = seen.get(log.id);
        return mark === undefined ? entry.stamp <= (log.dest === null ? from.floor : addressed) : seq <= mark;
      },
    });
    if (store.cursors.locate(from.cursor, store.entries.lastPosition)?.lost === false)
      return startAfter(history.positionOf(from.cursor, filter));

    this.#checkNotPruned(filter, from.upToDate);
    const first = await store.searcher.firstUnseen(filter.reader.user, {
      audiences: messages.audiencesIn(filter).map(({ id }) => id),
      seen,
      floors: { shared: from.floor, addressed },
      pruned: store.entries.prunedThrough,
      through: since.through,
    });
    return startAfter(first === null ? since.through : first - 1);
  }

  /** The ids of pruned entries are gone, so this goes by time: does the store reach back to when the reader left off? */
  #checkNotPruned(filter: AudienceFilter, upToDate: number): void {
    const { settings, store, messages } = this.services;
    const leftOffAt = store.clock.now() - (Date.now() - upToDate / 1000);
    const prunedSince = messages
      .audiencesIn(filter)
      .some(({ prunedThrough, prunedAt }) => prunedThrough > 0 && prunedAt >= leftOffAt);
    if (!prunedSince || this.#oldestStamp() <= upToDate) return;
    const resume = store.cursors.at(store.entries.prunedThrough);
    throw new ChatError(
      "bad_cursor",
      `${settings.node} has pruned messages that this reader may not have had. To get everything that it still stores, start after ${resume}.`,
      { resume },
    );
  }

  #oldestStamp(): number {
    const { settings, store } = this.services;
    return store.entries.oldest()?.entry.stamp ?? (Date.now() - settings.retainMs) * 1000;
  }
}
