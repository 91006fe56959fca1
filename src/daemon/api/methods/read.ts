import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Params, Result } from "../../../protocol/api/methods.js";
import { entryBytes } from "../../../protocol/model/entry.js";
import type { Message } from "../../../protocol/model/message.js";
import { formatTarget } from "../../../protocol/model/names.js";
import type { Reader } from "../../../protocol/model/visibility.js";
import { visibleOriginal } from "../../messaging/messages.js";
import { resolveTarget } from "../../messaging/targets.js";
import { View } from "../../messaging/visibility.js";
import type { Place } from "../../store/search/queries.js";
import { parseSearch } from "../../store/search/words.js";
import type { Handlers, Parts } from "../handlers.js";

const defaultPageMessages = 50;

const instantOf = (text: string | undefined) => (text === undefined ? undefined : Date.parse(text));

function atMostOne(starts: Record<string, unknown>): void {
  const given = Object.keys(starts).filter((name) => starts[name] !== undefined && starts[name] !== false);
  if (given.length > 1)
    throw new ChatError("invalid", `Give only one starting point, not ${given.join(" and ")}.`);
}

function viewOf(parts: Parts, reader: Reader, to: string | string[] = []): View {
  return new View(
    reader,
    [to].flat().map((text) => formatTarget(resolveTarget(parts, text))),
  );
}

async function history(parts: Parts, params: Params<"history">, reader: Reader): Promise<Result<"history">> {
  const { store, replica } = parts;
  const { messages } = store;
  const { before, after, oldest, last, limit = defaultPageMessages } = params;
  atMostOne({ before, after, oldest, last });
  const search = params.search === undefined ? undefined : parseSearch(params.search);
  if (search === null) throw new ChatError("invalid", "The search has no words.");
  replica.flush();
  const view = viewOf(parts, reader, params.to);
  const anchor = before ?? after;
  const start = anchor === undefined ? undefined : visibleOriginal(parts, anchor, reader);
  const forward = after !== undefined || last !== undefined || oldest === true;
  const through = messages.newest;
  const positions = await store.page(reader.user, {
    threads: messages.threadsIn(view).map(({ id }) => id),
    through,
    limit: limit + 1,
    forward,
    from: start && ([start.entry.stamp, start.log.id] satisfies Place),
    last,
    since: instantOf(params.since),
    until: instantOf(params.until),
    search,
  });

  const page: Message[] = [];
  let bytes = 0;
  let taken = 0;
  for (const position of positions.slice(0, limit)) {
    const stored = messages.at(position);
    // It may have been pruned meanwhile.
    const message = stored && view.takes(stored.thread) ? messages.toLatest(stored) : null;
    bytes += message ? entryBytes(message) : 0;
    if (bytes > limits.pageBytes) break;
    if (message) page.push(message);
    taken++;
  }
  return {
    messages: forward ? page : page.reverse(),
    more: taken < positions.length,
    cursor: messages.cursorAt(through),
  };
}

export function readMethods(
  parts: Parts,
): Pick<Handlers, "history" | "message" | "subscribe" | "unsubscribe"> {
  const { store, replica, subscribers } = parts;
  const { messages } = store;
  return {
    history: (params, { reader }) => history(parts, params, reader),

    message: ({ id }, { reader }) => messages.toLatest(visibleOriginal(parts, id, reader)),

    async subscribe({ to, after, last, since: sinceText, oldest, present = true }, session) {
      atMostOne({ after, oldest, [last === undefined ? "since" : "last"]: last ?? sinceText });
      replica.flush();
      const view = viewOf(parts, session.reader, to);
      const since = instantOf(sinceText);
      const through = messages.newest;
      let position = through;
      if (after !== undefined) position = messages.positionOf(after, view);
      else if (oldest) position = messages.beginning;
      else if (last !== 0 && (last ?? since) !== undefined) {
        const release = session.hold();
        const threads = messages.threadsIn(view).map(({ id }) => id);
        const first = await store
          .query(session.reader.user, "start", { threads, through, last, since })
          .finally(release);
        if (first !== null) position = Math.max(first - 1, messages.beginning);
      }
      const subscription = subscribers.add(session, {
        view,
        position,
        present,
        since,
        sinceThrough: through,
      });
      return { subscription, cursor: messages.cursorAt(position) };
    },

    unsubscribe({ subscription }, session) {
      subscribers.remove(session, subscription);
      return {};
    },
  };
}
