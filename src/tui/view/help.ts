import { span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { type Row, textRow } from "./row.js";

type Entry = [what: string, does: string];

// At most twenty-one rows of each, which is what an 80×24 window leaves.
const keys: Entry[] = [
  ["Keys", ""],
  ["Ctrl-N Ctrl-P", "next, previous chat"],
  ["Alt-1…9", "chat by number"],
  ["Alt-A", "next activity"],
  ["PgUp PgDn", "scroll"],
  ["Alt-Home Esc", "oldest, newest"],
  ["Alt-U", "first unread"],
  ["Alt-↑ Alt-↓", "select a message"],
  ["Alt-E", "unfold long messages"],
  ["Alt-L", "bare view, to copy"],
  ["F2", "fabric view"],
  ["Tab", "complete"],
  ["↑ ↓", "earlier input"],
  ["Alt-Enter", "new line"],
  ["Ctrl-A Ctrl-E", "start, end of line"],
  ["Alt-B Alt-F", "word back, forward"],
  ["Ctrl-W Alt-D", "cut a word"],
  ["Ctrl-U K Y", "cut left, right; yank"],
  ["Ctrl-L Ctrl-Z", "redraw, suspend"],
  ["Ctrl-C", "clear line, then quit"],
];

const commands: Entry[] = [
  ["Commands", ""],
  ["/join ROOM", "enter or make a room"],
  ["/part [ROOM]", "leave it"],
  ["/mute [ROOM]", "silence it"],
  ["/unmute [ROOM]", "undo that"],
  ["/query WHO", "@user node: user@node"],
  ["/msg WHO TEXT", "send, and stay here"],
  ["/me TEXT", "say what you're doing"],
  ["/search WORDS", "in all chats (Ctrl-R)"],
  ["/edit [TEXT]", "your last or selected"],
  ["/delete [ID]", "erase it on every node"],
  ["/upload PATH", "send a file"],
  ["/get [ID] [PATH]", "save a file"],
  ["/ping NODE", "time the link"],
  ["/peers [FILTER]", "fabric view"],
  ["/counters", "RDMA port counters"],
  ["/who /rooms", "list people, rooms"],
  ["/help", "this page (F1)"],
  ["/quit", "leave"],
  ["//TEXT", "send a leading slash"],
];

function cells([what, does]: Entry = ["", ""], width: number) {
  return [span(` ${what}`.padEnd(width), does ? "accent" : "strong"), span(does)];
}

export function helpRows(width: number): Row[] {
  if (width >= 79) {
    const left = Math.min(46, width - 41);
    return keys.map((key, index) => ({
      kind: "cells",
      cells: [{ spans: cells(key, 16), width: left - 1 }, { spans: cells(commands[index], 18) }],
    }));
  }
  return [...commands, ...keys].flatMap((entry) => {
    if (width >= 40) return [textRow(...cells(entry, entry[0].length > 15 ? 18 : 17))];
    const below = entry[1] ? [...wrap(entry[1], Math.max(1, width - 3))] : [];
    return [textRow(...cells(entry, 0).slice(0, 1)), ...below.map((text) => textRow(span(`   ${text}`)))];
  });
}
