import type { Conversation, Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { isReading, listed } from "../state/conversations.js";
import { peerName } from "../state/fabric.js";
import type { State } from "../state/state.js";
import { formatCount, formatRtt } from "../text/figures.js";
import { type Span, span, spansWidth, type Tone, toneOfName } from "../text/spans.js";
import { blankRow, type Row, textRow, windowStart } from "./row.js";

interface Section {
  title: string;
  note?: string;
  size: number;
  row(index: number): Row;
  /** The row that has to show. */
  chosen?: number;
}

function sides(left: Span[], right: Span[]): Row {
  const end = right.length > 0 ? [{ spans: right, width: spansWidth(right) + 1 }] : [];
  return { kind: "cells", cells: [{ spans: left }, ...end] };
}

export function stateMark({ state, warning }: Peer): Span {
  if (state === "up") return span(warning ? "!" : "●", warning ? "warn" : "good");
  return state === "down" ? span("✗", "error") : span("○", "warn");
}

export function transportOf({ transport }: Peer): Span {
  return span(transport?.toUpperCase() ?? "", transport === "rdma" ? "good" : "warn");
}

export function countsOf({ unread, mentions, muted }: Conversation): Span[] {
  if (muted) return [span("muted", "muted")];
  if (unread === 0) return [];
  const called = span(`@${formatCount(mentions)}`, "mention");
  if (mentions === unread) return [called];
  return [...(mentions > 0 ? [called, span(" ")] : []), span(formatCount(unread), "strong")];
}

function conversationRow(state: State, conversation: Conversation, index: number): Row {
  const { name, unread, muted } = conversation;
  const here = name === state.current;
  const tone: Tone = here ? "selected" : muted ? "muted" : unread > 0 ? "strong" : "plain";
  const number = span(` ${index < 10 ? (index + 1) % 10 : " "}`, here ? tone : "muted");
  const draft = state.places.get(name)?.draft.text ? [span("✎", "muted")] : [];
  const counts = here && isReading(state) && !muted ? [] : countsOf(conversation);
  return sides([number, span(` ${escapeControls(name)} `, tone), ...draft], counts);
}

/** Nodes differ at the end of their names, so it is the start that gives way. */
export function nodeLabel(peer: Peer, columns: number): string {
  const name = escapeControls(peerName(peer));
  return name.length <= columns || !peer.node ? name : `…${name.slice(1 - Math.max(2, columns))}`;
}

function nodeRow(peer: Peer, width: number): Row {
  const { state, rttUs } = peer;
  const link =
    state === "up"
      ? [transportOf(peer), span(formatRtt(rttUs).padStart(6), "muted")]
      : [span(state, state === "down" ? "error" : "warn")];
  return sides([span(" "), stateMark(peer), span(` ${nodeLabel(peer, width - 5 - spansWidth(link))}`)], link);
}

function section<T>(title: string, items: readonly T[], row: (item: T, index: number) => Row): Section {
  return { title, size: items.length, row: (index) => row(items[index] as T, index) };
}

export function conversationSections(state: State): [Section, Section] {
  const shown = listed(state);
  const names = new Set(shown.map(({ name }) => name));
  const others = state.conversations.filter(({ name, kind }) => kind === "room" && !names.has(name));
  return [
    {
      ...section("Chats", shown, (conversation, index) => conversationRow(state, conversation, index)),
      chosen: shown.findIndex(({ name }) => name === state.current),
    },
    section("Rooms to /join", others, ({ name }) => textRow(span(`   ${escapeControls(name)}`, "muted"))),
  ];
}

export function clusterSections({ peers, people }: State, width: number): [Section, Section] {
  const up = peers.filter(({ state }) => state === "up").length;
  return [
    { ...section("Nodes", peers, (peer) => nodeRow(peer, width)), note: `${up}/${peers.length} up` },
    section("People", people, ({ user, node }) =>
      textRow(
        span("   "),
        span(escapeControls(user), toneOfName(`${user}@${node}`)),
        span(`@${node}`, "muted"),
      ),
    ),
  ];
}

/** Shares the height out a row at a time, so that a long list cannot crowd out a short one. */
export function paneRows(all: Section[], height: number): Row[] {
  const sections = all.filter(({ size }) => size > 0).slice(0, Math.floor((height + 1) / 4) || 1);
  const shares = sections.map(() => 0);
  let room = height - (2 * sections.length - 1);
  for (let round = 0; round < height; round++) {
    for (const [index, { size }] of sections.entries()) {
      if (room > 0 && round < size) [shares[index], room] = [round + 1, room - 1];
    }
  }
  return sections.flatMap(({ title, note = "", size, row, chosen = 0 }, index) => {
    const share = shares[index] ?? 0;
    const count = share < size && share > 1 ? share - 1 : share;
    const start = windowStart(chosen, size, count);
    return [
      ...(index > 0 ? [blankRow] : []),
      sides([span(` ${title}`, "muted")], [span(note, "muted")]),
      ...Array.from({ length: count }, (_, offset) => row(start + offset)),
      ...(count < share ? [textRow(span(`   +${size - count} more`, "muted"))] : []),
    ];
  });
}
