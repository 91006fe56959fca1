import { splitSender } from "../../protocol/model/names.js";
import { widthOf } from "../text/graphemes.js";
import { senderOf } from "./message-labels.js";
import { compact } from "./runs.js";
import { type State, showNotice, withTimeline } from "./state.js";
import {
  applyPage,
  hasDropped,
  isStale,
  type Load,
  lateArrival,
  maxLookAhead,
  type Page,
  requestPage,
} from "./timeline.js";
import { Transcript } from "./transcript.js";

function fitSenderColumn(state: State): State {
  const { messages, senderWidth } = state.timeline;
  const widest = messages.reduce((most, message) => Math.max(most, widthOf(senderOf(message))), senderWidth);
  return withTimeline(state, { senderWidth: widest });
}

export function follow(state: State): State {
  const { timeline } = state;
  const there = timeline.anchor === null && timeline.pendingLoad === null;
  return {
    ...state,
    selected: null,
    timeline: there ? { ...timeline, hasLate: false } : requestPage(timeline, { at: "newest" }),
  };
}

export function scrollBy(before: State, rows: number): State {
  const state = withTimeline(fitSenderColumn(before), { lookAhead: maxLookAhead, hasLate: false });
  const { timeline, view } = state;
  if (timeline.pendingLoad && timeline.pendingLoad.at !== "newest") return state;
  const transcript = new Transcript(state);
  const from = transcript.top;
  const top = transcript.moved(from, rows);
  // Where the page above has not come yet, the anchor points into it, and the view moves once it has.
  if (rows < 0 && top.index === 0 && timeline.older) {
    return withTimeline(state, { anchor: transcript.anchorAt({ ...from, row: from.row + rows }) });
  }
  if (!transcript.reachesEnd(top)) return withTimeline(state, { anchor: transcript.anchorAt(top) });
  if (rows < 0) return state;
  const end = transcript.anchorAt(transcript.lastTop);
  return timeline.newer || view.name === "bare" ? withTimeline(state, { anchor: end }) : follow(state);
}

/** Holds the view where it is. */
export function freeze(state: State): State {
  const transcript = new Transcript(state);
  return withTimeline(state, { anchor: transcript.anchorAt(transcript.top) });
}

/** Call it when the rules for runs have changed. The messages that runs stood for may have to be fetched again. */
export function regroup(state: State): State {
  const { timeline } = state;
  const { messages, anchor } = timeline;
  if (!hasDropped(timeline)) return withTimeline(state, { lookAhead: maxLookAhead });
  if (anchor) return { ...state, timeline: requestPage(timeline, { at: "around", ...anchor }) };
  const whole = messages.slice(messages.findLastIndex(({ dropped }) => dropped) + 1);
  if (whole.length === 0) return { ...state, timeline: requestPage(timeline, { at: "newest" }) };
  return withTimeline(state, { messages: whole, older: true, lookAhead: maxLookAhead });
}

export function toggleUnfolded(state: State): State {
  return regroup({ ...state, unfolded: !state.unfolded });
}

/** A jump puts its message a third of the way down the window. */
export function around(state: State, id: string): Load {
  return { at: "around", id, row: -Math.floor(state.size.rows / 3) };
}

export function selectBy(state: State, step: -1 | 1): State {
  const { anchor, newer } = state.timeline;
  const transcript = new Transcript(state);
  const { items } = transcript;
  const chosen = items.findIndex(({ message }) => message.id === state.selected);
  let index = chosen < 0 ? transcript.bottomIndex : chosen + step;
  while (items[index]?.run?.hidden) index += chosen < 0 ? -1 : step;
  const message = items[index]?.message;
  if (!message) return step > 0 && !newer ? follow(state) : state;
  const top = transcript.showing(index);
  const stays = anchor === null && transcript.reachesEnd(top);
  return {
    ...withTimeline(state, { anchor: stays ? null : transcript.anchorAt(top) }),
    selected: message.id,
  };
}

/** The page to fetch next, if any. Loading stays one window ahead of the user. */
export function nextLoad(state: State): Load | null {
  const { pendingLoad, messages, older, newer, anchor, lookAhead } = state.timeline;
  const [first, last] = [messages[0], messages.at(-1)];
  if (pendingLoad) return pendingLoad;
  if ((!anchor || !last) && isStale(state.timeline)) return { at: "newest" };
  if (!first || !last || lookAhead <= 0) return null;
  const transcript = new Transcript(state);
  const { top, height } = transcript;
  if (older && transcript.moved(top, -height).index === 0) return { at: "before", id: first.id };
  const behind = anchor && (newer || isStale(state.timeline));
  return behind && transcript.reachesEnd(transcript.moved(top, height)) ? { at: "after", id: last.id } : null;
}

export function applyLoadedPage(state: State, epoch: number, load: Load, page: Page): State {
  const { timeline } = state;
  if (epoch !== timeline.epoch) return state;
  const loaded = { ...state, timeline: applyPage(timeline, load, page, (all) => compact(state, all)) };
  // A longer name must not shift a scrolled view.
  const next = timeline.anchor && !timeline.pendingLoad ? loaded : fitSenderColumn(loaded);
  if ((load.at === "around" || load.at === "after") && !next.timeline.newer && state.view.name !== "bare") {
    const transcript = new Transcript(next);
    if (transcript.reachesEnd(transcript.top)) return withTimeline(next, { anchor: null });
  }
  const late = load.at === "newest" && timeline.cursor ? lateArrival(timeline, page) : undefined;
  return late ? pointOutLateMessage(next, late.from, timeline.cursor) : next;
}

/** `seen` is the cursor of the newest message that the user saw before it came. */
export function pointOutLateMessage(state: State, from: string, seen: string | null): State {
  const text = `A late message from ${splitSender(from).node} is further up. Alt-U or /unread goes to it.`;
  return showNotice(
    withTimeline(state, { unread: { after: seen, count: 0 }, hasLate: true }),
    text,
    "accent",
  );
}
