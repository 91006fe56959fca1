import type { ReactNode } from "react";
import type { Area } from "../state/layout.js";
import { span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { Cell, Line, TableRow } from "./line.js";
import { ScrollView } from "./scroll-view.js";

type Entry = [what: string, does: string];

// Keep each list to twenty-one rows, which is all that an 80×24 window has room for.
const keys: Entry[] = [
  ["Keys", ""],
  ["Ctrl-N Ctrl-P", "next, previous chat"],
  ["Alt-1…9", "chat by number"],
  ["Alt-A", "next activity"],
  ["PgUp PgDn", "scroll"],
  ["Alt-Home/End", "oldest, newest"],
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
  ["Ctrl-U/K/Y", "cut left, right; yank"],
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
  ["/upload PATH", "send a file [caption]"],
  ["/get [ID] [PATH]", "save a file"],
  ["/ping NODE", "time the link"],
  ["/peers [FILTER]", "fabric view"],
  ["/counters", "RDMA port counters"],
  ["/who /rooms", "list people, rooms"],
  ["/help", "this page (F1)"],
  ["/quit", "leave"],
  ["//TEXT", "send a leading slash"],
];

function spansOf([what, does]: Entry = ["", ""], indent: number) {
  return [span(` ${what}`.padEnd(indent), does ? "accent" : "strong"), span(does)];
}

function twoColumns(width: number) {
  return Array.from({ length: Math.max(keys.length, commands.length) }, (_, index) => (
    <TableRow key={index}>
      <Cell width={Math.min(45, width - 42)} spans={spansOf(keys[index], 16)} />
      <Cell spans={spansOf(commands[index], 18)} />
    </TableRow>
  ));
}

function oneColumn(width: number) {
  return [...commands, ...keys].flatMap((entry) => {
    const [what, does] = entry;
    if (width >= 40) return [<Line key={what} spans={spansOf(entry, what.length > 15 ? 18 : 17)} />];
    const below = does ? [...wrap(does, Math.max(1, width - 3))] : [];
    const lines = [spansOf(entry, 0).slice(0, 1), ...below.map((text) => [span(`   ${text}`)])];
    return lines.map((spans, index) => <Line key={`${what} ${index}`} spans={spans} />);
  });
}

export function HelpView({ row, area: { width, height } }: { row: number; area: Area }): ReactNode {
  return (
    <ScrollView row={row} height={height}>
      {width >= 79 ? twoColumns(width) : oneColumn(width)}
    </ScrollView>
  );
}
