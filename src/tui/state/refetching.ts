// Single messages that the window asks the daemon for: those that have changed, and those that replies answer.
import type { Message } from "../../protocol/model/message.js";
import { conversationOf } from "../../protocol/model/visibility.js";
import { summaryLength } from "./message-labels.js";
import { type State, withTimeline } from "./state.js";
import { hasDropped, type Loaded, maxUnfetched, placeOf, positionOf, type Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const maxQuoted = 200;

/** Notes that `change`, which is an edit, a delete or a reaction, has changed the message `id`. */
export function noteOutdated(state: State, id: string, change: Message): State {
  const { outdated } = state.timeline;
  if (outdated.includes(id)) return state;
  // With so many changes, a whole page costs less.
  if (outdated.length >= maxUnfetched) return withTimeline(state, { arrived: positionOf(change.cursor) });
  return withTimeline(state, { outdated: [...outdated, id] });
}

/** Returns the ids to fetch now. */
export function wantedMessages(state: State): string[] {
  const { timeline } = state;
  const { outdated, messages, quoted, pendingLoad } = timeline;
  if (pendingLoad) return [];
  const isOfUse = (id: string) =>
    quoted.has(id) || messages.some((each) => each.id === id) || hasDropped(timeline);
  return [...new Set([...outdated.filter(isOfUse), ...new Transcript(state).missingQuotes()])];
}

/** Puts back a message that a run stood for, because it may now deserve a row of its own. */
function undrop(messages: readonly Loaded[], message: Message): readonly Loaded[] {
  const place = placeOf(message);
  const index = messages.findIndex((other) => placeOf(other) > place);
  const head = messages.findIndex(
    ({ dropped }, at) => at >= index && dropped?.count && dropped.from <= place,
  );
  const { dropped } = messages[head] ?? {};
  if (index <= 0 || !dropped) return messages;
  const lighter = { ...(messages[head] as Loaded), dropped: { ...dropped, count: dropped.count - 1 } };
  return messages.with(head, lighter).toSpliced(index, 0, message);
}

function withMessage({ timeline, me, current }: State, messages: readonly Loaded[], message: Message) {
  const index = messages.findIndex(({ id }) => id === message.id);
  const old = messages[index];
  // The delete may have overtaken the answer.
  if (old) return old.deleted ? messages : messages.with(index, { ...message, dropped: old.dropped });
  const belongs =
    conversationOf(message, me) === current && positionOf(message.cursor) <= positionOf(timeline.cursor);
  return belongs ? undrop(messages, message) : messages;
}

/** Takes the daemon's answers. Null stands for a message that it does not have. */
export function applyFetched(
  state: State,
  epoch: number,
  fetched: ReadonlyMap<string, Message | null>,
): State {
  const { timeline } = state;
  if (epoch !== timeline.epoch) return state;
  let { messages } = timeline;
  const quoted = new Map<string, Message | null>(timeline.quoted);
  for (const [id, message] of fetched) {
    if (message) messages = withMessage(state, messages, message);
    quoted.delete(id);
    // The text is built again, because a slice would keep the whole of it in memory.
    quoted.set(id, message && { ...message, text: [...message.text.slice(0, summaryLength)].join("") });
  }
  const change: Partial<Timeline> = {
    messages,
    quoted: new Map([...quoted].slice(-maxQuoted - fetched.size)),
  };
  return withTimeline(state, change);
}
