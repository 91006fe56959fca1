import type { Result } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import { readableLines } from "../../text/terminal-output.js";
import { attentionOf } from "./authorship.js";
import type { Query } from "./filter.js";
import type { MainView, State, Transition } from "./state.js";

/** The hits of a search, or the user's mentions. */
export interface Search {
  /** What the user typed. It is empty for mentions. */
  words: string;
  query: Query;
  /** Newest first, each with only the part of its text around the match. Null until the daemon answers. */
  hits: readonly Message[] | null;
  more: boolean;
  row: number;
}

const leadLength = 24;
const excerptLength = 400;

/** Arrivals are added to the mentions view up to this length, and the oldest then make room. */
const maxLiveHits = 1000;

export type HitsView = Extract<MainView, Search>;

export function showsHits(view: MainView): view is HitsView {
  return view.name === "search" || view.name === "mentions";
}

export function showMentions(state: State): Transition {
  const view: MainView = { name: "mentions", words: "", query: {}, hits: null, more: false, row: 0 };
  return [{ ...state, view, notice: null }, { type: "mentions" }];
}

/** Finds what makes a message a hit. */
export function patternOf({ me }: State, { name, query }: HitsView): RegExp {
  if (name === "mentions") return attentionOf(me).pattern;
  const tokens = query.search?.match(/[\p{L}\p{N}\p{M}]+/gu) ?? ["(?!)"];
  return new RegExp(tokens.sort((a, b) => b.length - a.length).join("|"), "iu");
}

function excerpt(text: string, pattern: RegExp): string {
  const at = Math.max(0, text.search(pattern));
  const start = at <= leadLength ? 0 : at - leadLength + text.slice(at - leadLength, at).search(/\s|$/);
  const part = text.slice(start, start + excerptLength).replace(/\s+/g, " ");
  // The string is built again, because a slice would keep the whole text in memory.
  return [...(start > 0 ? "…" : ""), ...part.trim()].join("");
}

function toHit(message: Message, pattern: RegExp): Message {
  const { title, text } = message;
  const lines = [...(title ? readableLines(`${title}:`) : []), ...readableLines(text)];
  return { ...message, title: undefined, text: excerpt(lines.join(" "), pattern) };
}

/** `words` is what was searched for, or empty for mentions. */
export function applyHits(
  state: State,
  words: string,
  before: string | undefined,
  page: Result<"history">,
): State {
  const { view } = state;
  if (!showsHits(view) || view.words !== words || view.hits?.at(-1)?.id !== before) return state;
  const pattern = patternOf(state, view);
  const found = page.messages.map((message) => toHit(message, pattern)).reverse();
  return { ...state, view: { ...view, hits: [...(view.hits ?? []), ...found], more: page.more } };
}

/** Adds an arrival to the mentions view, if that is open. The choice stays on its message. */
export function addMention(state: State, message: Message): State {
  const { view } = state;
  if (view.name !== "mentions" || !view.hits || view.hits.some(({ id }) => id === message.id)) return state;
  const all = [{ ...toHit(message, patternOf(state, view)), unread: true as const }, ...view.hits];
  const hits = all.slice(0, Math.max(maxLiveHits, view.hits.length));
  const row = Math.min(view.row + 1, hits.length - 1);
  return { ...state, view: { ...view, hits, row, more: view.more || hits.length < all.length } };
}

/** Takes a message that has been erased out of the results on show. */
export function dropHit(state: State, id: string): State {
  const { view } = state;
  if (!showsHits(view) || !view.hits?.some((hit) => hit.id === id)) return state;
  const above = view.hits.slice(0, view.row).some((hit) => hit.id === id);
  const hits = view.hits.filter((hit) => hit.id !== id);
  const row = Math.max(0, Math.min(view.row - Number(above), hits.length - 1));
  return { ...state, view: { ...view, hits, row } };
}
