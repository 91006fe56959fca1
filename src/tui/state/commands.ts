import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import { formatTarget, generalRoom, parseTarget } from "../../protocol/model/names.js";
import { quoted, readableLines } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import { formatBytes } from "../../text/units.js";
import { draftOf } from "../input/editor.js";
import { remember, setAside } from "../input/recall.js";
import { isOwn } from "./authorship.js";
import { conversationNamed, listed, switchTo, withConversation } from "./conversations.js";
import { follow } from "./scrolling.js";
import { type State, type Step, tell, type View, withTimeline } from "./state.js";
import { mayLackOwn } from "./timeline.js";
import { knownUsers } from "./vocabulary.js";

/** `typed` is the whole line, to give back if the daemon refuses it. */
type Run = (state: State, argument: string, typed: string) => Step;

function refuse(text: string): never {
  throw new ChatError("invalid", text);
}

function firstWord(text: string): [string, string] {
  const [head = "", word = ""] = /^(\S*)\s*/.exec(text) ?? [];
  return [word, text.slice(head.length)];
}

function online(state: State): State {
  return state.online ? state : refuse("The daemon is away. Your line is kept: press Enter once it is back.");
}

function send(state: State, to: string, text: string, typed: string, replace?: string): Step {
  if (Buffer.byteLength(text) > limits.textBytes) {
    refuse(`A message may be at most ${formatBytes(limits.textBytes)}. Send more as a file, with /upload.`);
  }
  const next: State = { ...online(state), sending: state.sending + 1, view: { name: "chat" }, editing: null };
  const caughtUp = to === state.current && !replace ? withTimeline(follow(next), { unread: null }) : next;
  return [caughtUp, { do: "send", to, text, replace, typed, typedIn: state.current }];
}

/** A bare name is never a room here, so that a slip cannot make a private word public. */
function directTarget(state: State, word: string): string {
  if (/^#|@|:$/.test(word)) return formatTarget(parseTarget(word));
  if (knownUsers(state).includes(word)) return `@${word}`;
  if (state.nodes.includes(word.toLowerCase())) return `${word.toLowerCase()}:`;
  const room = state.conversations.some(({ name }) => name === `#${word}`);
  return room
    ? refuse(`Write #${word} for the room, or @${word} for a person.`)
    : formatTarget(parseTarget(`@${word}`));
}

function named(state: State, word: string): string {
  const name = word ? formatTarget(parseTarget(word.trim())) : state.current;
  const known = state.conversations.some((conversation) => conversation.name === name);
  return known ? name : refuse(`There is no conversation ${quoted(name)}.`);
}

/** The selected message, else the newest loaded one that fits. */
function subject(state: State, fits: (message: Message) => boolean, what: string): Message {
  const { selected, timeline } = state;
  const found = timeline.messages.findLast((message) => (selected ? message.id === selected : fits(message)));
  if (found && fits(found)) return found;
  return refuse(selected ? `The selected message is not ${what}.` : `Select ${what} first, with Alt-Up.`);
}

function ownMessage(state: State): Message {
  // The one before it would be changed in its place.
  if (!state.selected && (state.sending > 0 || mayLackOwn(state.timeline))) {
    refuse("Your last message is not on show yet. Press Enter once it is, or select one with Alt-Up.");
  }
  return subject(state, (message) => isOwn(message, state.me) && !message.deleted, "one of yours");
}

const show = (state: State, view: View): Step => [{ ...state, view }];

function mute(state: State, to: string, muted: boolean): Step {
  const text = muted
    ? `${to} is muted: no bell, and Alt-A skips it. /mute again undoes that.`
    : `${to} is not muted.`;
  return [tell(withConversation(online(state), to, { muted }), text), { do: "mark", to, muted }];
}

function part(state: State, argument: string): Step {
  const to = named(online(state), argument);
  const other = listed(state).find(({ name }) => name !== to)?.name ?? generalRoom;
  if (other === to) refuse(`${generalRoom} is your only conversation.`);
  const left = withConversation(state, to, { joined: false, unread: 0, mentions: 0 });
  return [to === state.current ? switchTo(left, other) : left, { do: "mark", to, joined: false }];
}

function edit(state: State, text: string, typed: string): Step {
  const { id, to, text: old } = ownMessage(state);
  if (text) return send(state, to, text, typed, id);
  return [{ ...state, view: { name: "chat" }, editing: id, editor: { ...state.editor, ...draftOf(old) } }];
}

function erase(state: State, argument: string): Step {
  if (argument) return [online(state), { do: "delete", id: argument.trim() }];
  const { id, text, file } = ownMessage(online(state));
  const start = readableLines(text.slice(0, 200))[0] || file?.name || "";
  const asked = tell(state, `Erase ${quoted(start)} on every node? Press y.`, "warn");
  return [{ ...asked, offer: { key: "y", action: { do: "delete", id } } }];
}

function get(state: State, argument: string): Step {
  const [word, rest] = firstWord(argument);
  if (parseMessageId(word)) return [online(state), { do: "get", id: word, path: rest.trim() }];
  const { id } = subject(state, ({ file }) => file !== undefined, "a message with a file");
  return [online(state), { do: "get", id, path: argument.trim() }];
}

function search(state: State, words: string): Step {
  const view: View = { name: "search", words, hits: null, more: false, row: 0 };
  return [
    { ...online(state), view },
    { do: "search", words },
  ];
}

function message(state: State, argument: string, typed: string): Step {
  const [word, text] = firstWord(argument);
  return text ? send(state, directTarget(state, word), text, typed) : refuse("Usage: /msg WHO TEXT");
}

function list(state: State, names: string[], nobody: string): Step {
  return [tell(state, names.join("  ") || nobody)];
}

/** An argument without brackets is required. */
export const commands: Record<string, { takes: string; run: Run }> = {
  join: { takes: "ROOM", run: (state, to) => [online(state), { do: "open", to: to.trim() }] },
  part: { takes: "[ROOM]", run: part },
  msg: { takes: "WHO TEXT", run: message },
  query: {
    takes: "WHO",
    run: (state, who) => [online(state), { do: "open", to: directTarget(state, who.trim()) }],
  },
  me: {
    takes: "TEXT",
    run: (state, text, typed) => send(state, state.current, `* ${state.me.user} ${text}`, typed),
  },
  search: { takes: "WORDS", run: search },
  mute: {
    takes: "[ROOM]",
    run: (state, to) => mute(state, named(state, to), !conversationNamed(state, named(state, to)).muted),
  },
  unmute: { takes: "[ROOM]", run: (state, to) => mute(state, named(state, to), false) },
  edit: { takes: "[TEXT]", run: edit },
  delete: { takes: "[ID]", run: erase },
  upload: {
    takes: "PATH",
    run: (state, path) => [online(state), { do: "upload", to: state.current, path: path.trim() }],
  },
  get: { takes: "[ID] [PATH]", run: get },
  ping: {
    takes: "NODE",
    run: (state, node) => [online(state), { do: "ping", node: node.trim().replace(/:$/, "") }],
  },
  peers: { takes: "[FILTER]", run: (state, filter) => show(state, { name: "fabric", row: 0, filter }) },
  counters: { takes: "", run: (state) => show(state, { name: "counters", row: 0 }) },
  who: {
    takes: "",
    run: (state) =>
      list(
        state,
        state.people.map(({ user, node }) => `${user}@${node}`),
        "Nobody.",
      ),
  },
  rooms: {
    takes: "",
    run: (state) =>
      list(
        state,
        state.conversations.map(({ name }) => name),
        "None.",
      ),
  },
  help: { takes: "", run: (state) => show(state, { name: "help", row: 0 }) },
  quit: { takes: "", run: (state) => [state, { do: "quit" }] },
};

/** Habits from IRC clients. */
const aliases: Record<string, string> = { j: "join", q: "query", close: "part", exit: "quit", names: "who" };

function run(state: State, typed: string): Step {
  const { editing, current } = state;
  if (editing) {
    const to = state.timeline.messages.find(({ id }) => id === editing)?.to ?? current;
    return send(state, to, typed, typed, editing);
  }
  if (typed.startsWith("//")) return send(state, current, typed.slice(1), typed);
  const [word, argument] = firstWord(typed.slice(1));
  // A path such as /scratch/run7 is no command.
  if (!typed.startsWith("/") || word.includes("/")) return send(state, current, typed, typed);
  if (!word) refuse("Type a command after the slash: /help lists them. To send a slash, type //.");
  const lower = word.toLowerCase();
  const name = (Object.hasOwn(aliases, lower) && aliases[lower]) || lower;
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (!command) {
    const guess = nearest(name, Object.keys(commands));
    refuse(`There is no command ${quoted(`/${word}`)}. Did you mean /${guess}? To send a slash, type //.`);
  }
  if (!argument && /^[A-Z]/.test(command.takes)) refuse(`Usage: /${name} ${command.takes}`);
  return command.run(state, argument, typed);
}

/** Enter. A line that is refused stays in the editor. */
export function submit(state: State): Step {
  const typed = state.editor.text;
  if (typed.trim() === "") return [state];
  const editor = { ...state.editor, ...draftOf(setAside(state.recall)) };
  try {
    return run({ ...state, editor, recall: remember(state.recall, typed), notice: null }, typed);
  } catch (error) {
    if (error instanceof ChatError) return [tell(state, error.message, "error")];
    throw error;
  }
}
