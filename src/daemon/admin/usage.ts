import type { UsageFigures } from "../../protocol/api/admin-results.js";
import type { Params, Result } from "../../protocol/api/methods.js";
import { entryHeaderBytes } from "../../protocol/model/entry.js";
import { importAccount } from "../store/log/extra.js";
import type { Tally } from "../store/log/survey.js";
import type { Store } from "../store/store.js";

type Totals = Map<string, UsageFigures>;

function add(totals: Totals, name: string, tally: Tally): void {
  const sum = totals.get(name) ?? { messages: 0, bytes: 0, fileBytes: 0, lastMinute: 0, lastHour: 0 };
  sum.messages += tally.messages;
  sum.bytes += tally.liveEntries * entryHeaderBytes + tally.contentBytes;
  sum.fileBytes += tally.fileBytes;
  sum.lastMinute += tally.lastMinute;
  sum.lastHour += tally.lastHour;
  totals.set(name, sum);
}

const orders = {
  bytes: (a, b) => b.bytes + b.fileBytes - a.bytes - a.fileBytes,
  messages: (a, b) => b.messages - a.messages,
  rate: (a, b) => b.lastMinute - a.lastMinute || b.lastHour - a.lastHour,
} satisfies Record<string, (a: UsageFigures, b: UsageFigures) => number>;

/** Adds up this node's store. Direct and group messages count only towards their sender, so no target of one is shown. */
export class UsageMeter {
  constructor(private readonly store: Pick<Store, "survey" | "entries" | "audiences">) {}

  async measure(
    { sort = "bytes", limit }: Params<"admin.usage"> & { limit: number },
    stop: AbortSignal,
  ): Promise<Result<"admin.usage">> {
    const { store } = this;
    const byUser: Totals = new Map();
    const byRoom: Totals = new Map();
    for await (const tallies of store.survey.tallies(store.entries.lastPosition, stop)) {
      for (const tally of tallies) {
        add(byUser, tally.imported ? importAccount : tally.user, tally);
        const { to } = store.audiences.get(tally.audience);
        if (to.startsWith("#")) add(byRoom, to, tally);
      }
    }
    const ranked = (totals: Totals) =>
      [...totals]
        .filter(([, { bytes, lastHour }]) => bytes + lastHour > 0)
        .sort(([nameA, a], [nameB, b]) => orders[sort](a, b) || (nameA < nameB ? -1 : 1));
    const [users, rooms] = [ranked(byUser), ranked(byRoom)];
    return {
      users: users.slice(0, limit).map(([user, figures]) => ({ user, ...figures })),
      rooms: rooms.slice(0, limit).map(([room, figures]) => ({ room, ...figures })),
      more: Math.max(users.length, rooms.length) > limit,
    };
  }
}
