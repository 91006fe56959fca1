import type { Conversation, Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { peerName } from "../state/fabric.js";
import { formatCount } from "../text/format.js";
import { type Span, span } from "../text/spans.js";

// The small labels that several components show.

export function linkStateMark({ state, warning }: Peer): Span {
  if (state === "up") return span(warning ? "!" : "●", warning ? "warn" : "good");
  return state === "down" ? span("✗", "error") : span("○", "warn");
}

export function transportLabel({ transport }: Peer): Span {
  return span(transport?.toUpperCase() ?? "", transport === "rdma" ? "good" : "warn");
}

/** The names of nodes differ at the end, so a name that is too long loses its start. */
export function nodeLabel(peer: Peer, columns: number): string {
  const name = escapeControls(peerName(peer));
  return name.length <= columns || !peer.node ? name : `…${name.slice(1 - Math.max(2, columns))}`;
}

export function unreadLabel({ unread, mentions, muted }: Conversation): Span[] {
  if (muted) return [span("muted", "muted")];
  if (unread === 0) return [];
  const mentionCount = span(`@${formatCount(mentions)}`, "mention");
  if (mentions === unread) return [mentionCount];
  return [...(mentions > 0 ? [mentionCount, span(" ")] : []), span(formatCount(unread), "strong")];
}
