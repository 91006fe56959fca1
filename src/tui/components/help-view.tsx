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
  ["Alt-1…9 Alt-A", "by number, next active"],
  ["PgUp PgDn", "scroll"],
  ["Alt-Home/End", "oldest, newest"],
  ["Alt-U /unread", "first unread"],
  ["Shift-↑ ↓", "select a message"],
  ["Enter /jump", "to what it answers"],
  ["F2 /peers", "fabric view"],
  ["F3 /mentions", "what needs an answer"],
  ["F4 /unfold", "show runs, long texts"],
  ["Ctrl-R /search", "in all chats; takes"],
  ["", "from: in: level:"],
  ["", "since: has:file"],
  ["Alt-L", "bare view, to copy"],
  ["Tab ↑ ↓", "complete, past input"],
  ["Alt-Enter", "new line"],
  ["Ctrl-A/E/W/U/K", "edit as in a shell"],
  ["Ctrl-L Ctrl-Z", "redraw, suspend"],
  ["Ctrl-C /quit", "clear line, then quit"],
  ["F1 /help", "this page"],
];

const commands: Entry[] = [
  ["Commands", ""],
  ["/join /part ROOM", "enter or make; leave"],
  ["/rooms /who", "list rooms, people"],
  ["/query WHO", "@user node: user@node"],
  ["/msg WHO TEXT", "send, and stay here"],
  ["/me TEXT", "say what you're doing"],
  ["/reply [TEXT]", "to last or selected"],
  ["/react [EMOJI]", ":eyes:; also /unreact"],
  ["/topic [TEXT]", "show or set it"],
  ["/edit [TEXT]", "your last or selected"],
  ["/delete [ID]", "erase it on every node"],
  ["/highlight WORD", "watch it; /unhighlight"],
  ["/ignore WHO", "hide them; /unignore"],
  ["/filter [TERMS]", "level: from: [-]WORD"],
  ["/mute [ROOM]", "silence it; /unmute"],
  ["/notify on|off", "desktop notifications"],
  ["/upload PATH", "send a file [caption]"],
  ["/get [ID] [PATH]", "save a file"],
  ["/ping NODE", "time the link"],
  ["/map /counters", "all ports; this node's"],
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
    if (width >= 40) return [<Line key={what + does} spans={spansOf(entry, what.length > 15 ? 18 : 17)} />];
    const below = does ? [...wrap(does, Math.max(1, width - 3))] : [];
    const lines = [spansOf(entry, 0).slice(0, 1), ...below.map((text) => [span(`   ${text}`)])];
    return lines.map((spans, index) => <Line key={`${what}${does} ${index}`} spans={spans} />);
  });
}

export function HelpView({ row, area: { width, height } }: { row: number; area: Area }): ReactNode {
  return (
    <ScrollView row={row} height={height}>
      {width >= 79 ? twoColumns(width) : oneColumn(width)}
    </ScrollView>
  );
}
