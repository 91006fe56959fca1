import type { Result } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import { readableLines } from "../../text/terminal-output.js";
import type { State } from "./state.js";

export interface Search {
  words: string;
  /** Newest first, each with only the part of its text around the match. Null until the daemon answers. */
  hits: readonly Message[] | null;
  more: boolean;
  row: number;
}

const leadLength = 24;
const excerptLength = 400;

export function wordsPattern(words: string): RegExp {
  const tokens = words.match(/[\p{L}\p{N}\p{M}]+/gu) ?? ["(?!)"];
  return new RegExp(tokens.sort((a, b) => b.length - a.length).join("|"), "iu");
}

function excerpt(text: string, pattern: RegExp): string {
  const at = Math.max(0, text.search(pattern));
  const start = at <= leadLength ? 0 : at - leadLength + text.slice(at - leadLength, at).search(/\s|$/);
  const part = text.slice(start, start + excerptLength).replace(/\s+/g, " ");
  // The string is built again, because a slice would keep the whole text in memory.
  return [...(start > 0 ? "…" : ""), ...part.trim()].join("");
}

export function applyHits(
  state: State,
  words: string,
  before: string | undefined,
  page: Result<"history">,
): State {
  const { view } = state;
  if (view.name !== "search" || view.words !== words || view.hits?.at(-1)?.id !== before) return state;
  const pattern = wordsPattern(words);
  const found = page.messages
    .map((hit) => ({ ...hit, text: excerpt(readableLines(hit.text).join(" "), pattern) }))
    .reverse();
  return { ...state, view: { ...view, hits: [...(view.hits ?? []), ...found], more: page.more } };
}

/** Takes a message that has been erased out of the results on show. */
export function dropHit(state: State, id: string): State {
  const { view } = state;
  if (view.name !== "search" || !view.hits?.some((hit) => hit.id === id)) return state;
  const above = view.hits.slice(0, view.row).some((hit) => hit.id === id);
  const hits = view.hits.filter((hit) => hit.id !== id);
  const row = Math.max(0, Math.min(view.row - Number(above), hits.length - 1));
  return { ...state, view: { ...view, hits, row } };
}
