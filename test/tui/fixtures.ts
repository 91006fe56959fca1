import type { Peer } from "../../src/protocol/api/results.js";
import { formatCursor, formatMessageId } from "../../src/protocol/model/ids.js";
import type { Message } from "../../src/protocol/model/message.js";
import { decode } from "../../src/tui/input/keys.js";
import { switchTo } from "../../src/tui/state/conversations.js";
import { press } from "../../src/tui/state/press.js";
import { takeLoaded } from "../../src/tui/state/scrolling.js";
import { type Action, initialState, type State } from "../../src/tui/state/state.js";
import { bodyOf, promptOf } from "../../src/tui/view/frame.js";
import type { Row } from "../../src/tui/view/row.js";

export const cursorAt = (position: number) => formatCursor("0123456789ab", position);

export function message(position: number, fields: Partial<Message> = {}): Message {
  return {
    id: formatMessageId("0123456789ab", position),
    cursor: cursorAt(position),
    time: "2026-03-02T12:00:00.000Z",
    from: "bob@node2",
    to: "#general",
    text: `message ${position}`,
    level: "info",
    ...fields,
  };
}

export function peer(node: string, fields: Partial<Peer> = {}): Peer {
  const link = { transport: "rdma", address: "192.0.2.2:7471", device: "mlx5_0", rttUs: 12 } as const;
  const figures = { queued: 0, clockSkewMs: 0, sentBytes: 0, receivedBytes: 0 };
  const since = "2026-03-02T12:00:00.000Z";
  return {
    node,
    state: "up",
    ...link,
    ...figures,
    error: null,
    warning: null,
    since,
    version: "0.1.0",
    ...fields,
  };
}

/** The state of alice@node1 with these messages in #general. */
export function stateWith(messages: Message[], columns = 80, rows = 24): State {
  const load = { at: "newest" } as const;
  const state = switchTo(
    initialState({ user: "alice", node: "node1" }, { columns, rows }, "#general"),
    "#general",
    load,
  );
  const cursor = messages.at(-1)?.cursor ?? cursorAt(0);
  return takeLoaded(state, state.timeline.epoch, load, { messages, more: false, cursor });
}

/** Each string is what the terminal sends in one go. */
export function typed(start: State, ...inputs: string[]): { state: State; actions: Action[] } {
  let state = start;
  const actions: Action[] = [];
  for (const key of inputs.flatMap((input) => decode(input, true).keys)) {
    const [next, ...more] = press(state, key);
    state = next;
    actions.push(...more);
  }
  return { state, actions };
}

export function textOf(row: Row): string {
  if (row.kind === "rule") return `── ${row.label}`;
  const parts = row.kind === "cells" ? row.cells.map(({ spans }) => spans) : [row.spans];
  return parts.map((spans) => spans.map(({ text }) => text).join("")).join(" ");
}

export function linesOf(state: State): string[] {
  return [...bodyOf(state), ...promptOf(state).lines].map((pieces) =>
    pieces.map(({ row }) => textOf(row)).join(" "),
  );
}
