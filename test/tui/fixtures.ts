import { PassThrough } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { render, renderToString } from "ink";
import { createElement } from "react";
import type { Peer } from "../../src/protocol/api/results.js";
import { formatCursor, formatMessageId, formatOrder } from "../../src/protocol/model/ids.js";
import type { Message } from "../../src/protocol/model/message.js";
import { Window } from "../../src/tui/components/window.js";
import { withKeyAliases } from "../../src/tui/hooks/key-aliases.js";
import { KeyReader } from "../../src/tui/hooks/key-reader.js";
import { useKeyReader } from "../../src/tui/hooks/use-keyboard.js";
import { ModelContext } from "../../src/tui/hooks/use-model.js";
import { switchTo } from "../../src/tui/state/conversations.js";
import { press } from "../../src/tui/state/key-bindings.js";
import { Model } from "../../src/tui/state/model.js";
import { applyLoadedPage } from "../../src/tui/state/scrolling.js";
import type { Key } from "../../src/tui/state/state.js";
import { type Effect, initialState, type State } from "../../src/tui/state/state.js";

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
    order: formatOrder(position * 10, "0123456789ab"),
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

/** The state of alice@node1 with these messages in #general. They are numbered, so collapsing is off. */
export function stateWith(messages: Message[], columns = 80, rows = 24): State {
  const load = { at: "newest" } as const;
  const state = switchTo(
    { ...initialState({ user: "alice", node: "node1" }, { columns, rows }, "#general"), collapsing: false },
    "#general",
    load,
  );
  const cursor = messages.at(-1)?.cursor ?? cursorAt(0);
  return applyLoadedPage(state, state.timeline.epoch, load, { messages, more: false, cursor });
}

class FakeKeyboard extends PassThrough {
  isTTY = true;
  setRawMode() {}
}

const keyboard = new FakeKeyboard();
const pressed: Key[] = [];
const reader = new KeyReader((keys) => pressed.push(...keys));
render(
  createElement(() => void useKeyReader(reader)),
  {
    stdin: withKeyAliases(keyboard),
    stdout: new PassThrough().resume(),
    exitOnCtrlC: false,
    patchConsole: false,
  },
);

/** Sends chunks of terminal input through Ink and the key reader, and gives the keys that come out. */
export function keysFrom(...chunks: string[]): Key[] {
  for (const chunk of chunks) {
    keyboard.push(chunk);
    keyboard.emit("readable");
  }
  reader.flush();
  return pressed.splice(0);
}

/** Each string is what the terminal sends in one go. */
export function typed(start: State, ...inputs: string[]): { state: State; effects: Effect[] } {
  let state = start;
  const effects: Effect[] = [];
  // Ink waits to see what follows a lone Escape, so it is sent in a form that is complete.
  for (const key of inputs.flatMap((input) => keysFrom(input === "\x1b" ? "\x1b[27u" : input))) {
    const [next, ...more] = press(state, key);
    state = next;
    effects.push(...more);
  }
  return { state, effects };
}

/** The rows that Ink draws for a state, without their colours. */
export function frameOf(state: State): string[] {
  const tree = createElement(ModelContext, { value: new Model(state) }, createElement(Window));
  return stripVTControlCharacters(renderToString(tree, { columns: state.size.columns })).split("\n");
}

export const screenOf = (state: State) => frameOf(state).join("\n");
