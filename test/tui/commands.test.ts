import { expect, test } from "vitest";
import { arrive } from "../../src/tui/state/arrivals.js";
import { commands } from "../../src/tui/state/commands.js";
import { withConversation } from "../../src/tui/state/conversations.js";
import { keys } from "../support/terminal.js";
import { frameOf, message, stateWith, typed } from "./fixtures.js";

const file = { name: "a.log", size: 1, sha256: "0".repeat(64) };
const messages = [
  message(1, { from: "alice@node1" }),
  message(2, { from: "alice@node3" }),
  message(3, { file }),
];
const start = { ...withConversation(stateWith(messages), "#ops", {}), nodes: ["node1", "node2"] };
const entered = (line: string, state = start) => typed(state, keys.paste(line), keys.enter);

test.each([
  ["hi", { type: "send", to: "#general", text: "hi" }],
  ["//help", { type: "send", text: "/help" }],
  ["/scratch/run7 is full", { type: "send", text: "/scratch/run7 is full" }],
  [" /quit", { type: "send", text: " /quit" }],
  ["/me waves", { type: "send", text: "* alice waves" }],
  ["/msg bob a  b\nc", { type: "send", to: "@bob", text: "a  b\nc" }],
  ["/msg NODE2 hi", { type: "send", to: "node2:" }],
  ["/msg stranger hi", { type: "send", to: "@stranger" }],
  ["/query bob@node2", { type: "open", to: "bob@node2" }],
  ["/join '#node2'", { type: "open", to: "#node2" }],
  ["/J ops", { type: "open", to: "ops" }],
  ["/mute ops", { type: "mark", to: "#ops", muted: true }],
  ["/mute '#ops'", { type: "mark", to: "#ops", muted: true }],
  ['/unmute "#ops" ', { type: "mark", to: "#ops", muted: false }],
  ["/part '#ops'", { type: "mark", to: "#ops", joined: false }],
  ["/msg 'ed fox' it's 'done'", { type: "send", to: "@ed fox", text: "it's 'done'" }],
  ["/msg CORP\\al hi", { type: "send", to: "@CORP\\al" }],
  ["/query cy@AD.example", { type: "open", to: "cy@AD.example" }],
  ["/edit better", { type: "send", text: "better", replace: messages[1].id }],
  ["/get", { type: "get", id: messages[2].id, path: "" }],
  ["/get ~/my logs", { type: "get", id: messages[2].id, path: "~/my logs" }],
  [`/get ${messages[0].id} out`, { type: "get", id: messages[0].id, path: "out" }],
  ["/ping node2:", { type: "ping", node: "node2" }],
])("%j asks for %j", (line, effect) => {
  const { state, effects } = entered(line);
  expect(effects).toMatchObject([effect]);
  expect(state.editor.text).toBe("");
});

test.each([
  ["/", "/help lists them"],
  ["/jion ops", "Did you mean /join?"],
  ["/whois bob", '"/whois". /help lists the commands.'],
  ["/clear", '"/clear". /help lists the commands.'],
  ["/constructor", "There is no command"],
  ["/join", "Usage: /join ROOM"],
  ["/msg bob", "Usage: /msg WHO TEXT"],
  ["/msg ops secret", "Write #ops for the room"],
  ["/mute nowhere", "no conversation"],
  ["/part", "your only conversation"],
  ["é".repeat(600_000), "at most 1 MiB"],
])("refusal %# keeps the line", (line, reason) => {
  const { state, effects } = entered(line);
  expect(effects).toEqual([]);
  expect(state.notice?.text).toContain(reason);
  expect(state.editor.text === line).toBe(true);
});

test("/edit alone puts the selected message in the editor", () => {
  const selected = typed(start, keys.altUp, keys.altUp, keys.altUp).state;
  const { effects } = typed(entered("/edit", selected).state, "!", keys.enter);
  expect(effects).toMatchObject([{ text: "message 1!", replace: messages[0].id }]);
});

test("another's message is not edited, even when selected", () => {
  expect(entered("/edit x", typed(start, keys.altUp).state).state.notice?.text).toContain("not one of yours");
});

test.each([
  ["is being sent", entered("oops").state],
  [
    "is stored, and its page has not come",
    arrive(start, message(4, { from: "alice@node1", order: undefined }))[0],
  ],
  ["lies below a view that is scrolled far up", { ...start, timeline: { ...start.timeline, newer: true } }],
])("while the last message %s, /edit and /delete leave the one before it alone", (_, before) => {
  for (const line of ["/edit better", "/edit", "/delete"]) {
    const { state, effects } = entered(line, before);
    expect([effects, state.confirmation, state.editing, state.editor.text]).toEqual([[], null, null, line]);
    expect(state.notice?.text).toContain("not shown yet");
  }
});

test("others' arrivals do not hold an edit up", () => {
  expect(entered("/edit better", arrive(start, message(4))[0]).effects).toMatchObject([
    { replace: messages[1].id },
  ]);
});

test("/delete asks first, and only y says yes", () => {
  const asked = entered("/delete").state;
  expect(typed(asked, "y").effects).toEqual([{ type: "delete", id: messages[1].id }]);
  expect(typed(asked, "n")).toMatchObject({ effects: [], state: { notice: null, editor: { text: "" } } });
  expect(typed(asked, keys.enter, "y").effects).toEqual([]);
});

test("Ctrl-C clears, then offers, then quits; any other key withdraws the offer", () => {
  const interrupt = keys.ctrl("c");
  expect(typed(start, "x", interrupt, interrupt).effects).toEqual([]);
  expect(typed(start, "x", interrupt, interrupt, interrupt).effects).toEqual([{ type: "quit" }]);
  expect(typed(start, interrupt, keys.left, interrupt).effects).toEqual([]);
});

test("the help names every command on one 80×24 screen", () => {
  const screen = frameOf(entered("/help").state).join("\n");
  for (const name of Object.keys(commands)) expect(screen).toContain(`/${name}`);
  expect(screen).toContain("Ctrl-C");
});
