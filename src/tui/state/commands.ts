import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatTarget, generalRoom, parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import { firstName, firstWord, unquoted } from "../text/arguments.js";
import { changeList, filter, mentions, notify, search } from "./attention-commands.js";
import { type Run, refuse, requireOnline, send } from "./command.js";
import {
  conversationNamed,
  listedConversations,
  startOpening,
  switchTo,
  withConversation,
} from "./conversations.js";
import { takeLine } from "./drafts.js";
import { draftOf } from "./editor.js";
import { openMap } from "./fabric-map.js";
import { remember, unsentLine } from "./input-history.js";
import { edit, erase, get, jump, react, reply } from "./message-commands.js";
import { toggleUnfolded } from "./scrolling.js";
import { type MainView, type State, showNotice, type Transition } from "./state.js";
import { showChat } from "./views.js";
import { knownUsers } from "./vocabulary.js";

/** A bare name is never a room here, so that a typing mistake cannot make a private message public. */
function directTarget(state: State, word: string): string {
  if (word.startsWith("%") && !word.includes("@")) refuse(`Write @${word} for the group.`);
  if (!word.startsWith("%") && knownUsers(state).includes(word)) return `@${word}`;
  // Only the daemon can tell a login such as cy@AD.example from a user at a node.
  if (/^[^#@].*@/.test(word)) return word;
  if (/^[#@]|:$/.test(word)) return formatTarget(parseTarget(word));
  if (state.nodes.includes(word.toLowerCase())) return `${word.toLowerCase()}:`;
  const room = state.conversations.some(({ name }) => name === `#${word}`);
  return room
    ? refuse(`Write #${word} for the room, or @${word} for a person.`)
    : formatTarget(parseTarget(`@${word}`));
}

function named(state: State, argument: string): string {
  const word = unquoted(argument);
  const name = word ? formatTarget(parseTarget(word)) : state.current;
  const known = [name, `@${word}`].find((one) => state.conversations.some((other) => other.name === one));
  return known ?? refuse(`There is no conversation ${quoted(name)}.`);
}

const show = (state: State, view: MainView): Transition => [{ ...state, view }];

function mute(state: State, to: string, muted: boolean): Transition {
  const text = muted
    ? `${to} is muted. It rings no bell, and Alt-A skips it. /unmute undoes that.`
    : `${to} is not muted.`;
  return [
    showNotice(withConversation(requireOnline(state), to, { muted }), text),
    { type: "mark", to, muted },
  ];
}

function part(state: State, argument: string): Transition {
  const to = named(requireOnline(state), argument);
  const other = listedConversations(state).find(({ name }) => name !== to)?.name ?? generalRoom;
  if (other === to) refuse(`${generalRoom} is your only conversation.`);
  const left = withConversation(state, to, { joined: false, unread: 0, mentions: 0 });
  return [to === state.current ? switchTo(left, other) : left, { type: "mark", to, joined: false }];
}

function upload(state: State, argument: string, typed: string): Transition {
  const to = state.current;
  return [requireOnline(state), { type: "upload", to, pathAndCaption: argument.trim(), typed, typedIn: to }];
}

function message(state: State, argument: string, typed: string): Transition {
  const [word, text] = firstName(argument);
  return text ? send(state, directTarget(state, word), text, typed) : refuse("Usage: /msg WHO TEXT");
}

function topic(state: State, argument: string, typed: string): Transition {
  const to = requireOnline(state).current;
  const text = argument.trim();
  if (text.length > limits.topicLength) refuse(`A topic may have at most ${limits.topicLength} characters.`);
  return [state, { type: "topic", to, text: text === "-" ? "" : text || undefined, typed, typedIn: to }];
}

function list(state: State, names: string[], nobody: string): Transition {
  return [showNotice(state, names.join("  ") || nobody)];
}

/** An argument without brackets is required. */
export const commands: Record<string, { usage: string; run: Run }> = {
  join: { usage: "ROOM", run: (state, to) => startOpening(requireOnline(state), unquoted(to)) },
  part: { usage: "[ROOM]", run: part },
  msg: { usage: "WHO TEXT", run: message },
  query: {
    usage: "WHO",
    run: (state, who) => startOpening(requireOnline(state), directTarget(state, unquoted(who))),
  },
  me: {
    usage: "TEXT",
    run: (state, text, typed) => send(state, state.current, `* ${state.me.user} ${text}`, typed),
  },
  reply: { usage: "[ID] [TEXT]", run: reply },
  react: { usage: "[ID] [EMOJI]", run: react(false) },
  unreact: { usage: "[ID] [EMOJI]", run: react(true) },
  jump: { usage: "", run: jump },
  topic: { usage: "[TEXT]", run: topic },
  search: { usage: "WORDS", run: search },
  mentions: { usage: "[read]", run: mentions },
  unread: { usage: "", run: (state) => [showChat(state), { type: "findUnread" }] },
  highlight: { usage: "[WORD...]", run: changeList("highlight", "add") },
  unhighlight: { usage: "WORD...", run: changeList("highlight", "remove") },
  ignore: { usage: "[WHO...]", run: changeList("ignore", "add") },
  unignore: { usage: "WHO...", run: changeList("ignore", "remove") },
  filter: { usage: "[TERMS]", run: filter },
  unfold: { usage: "", run: (state) => [toggleUnfolded(showChat(state))] },
  notify: { usage: "[on|off]", run: notify },
  mute: {
    usage: "[ROOM]",
    run: (state, to) => mute(state, named(state, to), !conversationNamed(state, named(state, to)).muted),
  },
  unmute: { usage: "[ROOM]", run: (state, to) => mute(state, named(state, to), false) },
  edit: { usage: "[TEXT]", run: edit },
  delete: { usage: "[ID]", run: erase },
  upload: { usage: "PATH [TEXT]", run: upload },
  get: { usage: "[ID] [PATH]", run: get },
  ping: {
    usage: "NODE",
    run: (state, node) => [requireOnline(state), { type: "ping", node: unquoted(node).replace(/:$/, "") }],
  },
  peers: { usage: "[FILTER]", run: (state, filter) => show(state, { name: "fabric", row: 0, filter }) },
  map: { usage: "", run: (state) => show(state, openMap) },
  counters: { usage: "", run: (state) => show(state, { name: "counters", row: 0 }) },
  who: {
    usage: "",
    run: (state) =>
      list(
        requireOnline(state),
        state.people.map(({ user, node }) => `${user}@${node}`),
        "Nobody is here.",
      ),
  },
  rooms: { usage: "", run: (state) => show(state, { name: "rooms", row: 0 }) },
  help: { usage: "", run: (state) => show(state, { name: "help", row: 0 }) },
  quit: { usage: "", run: (state) => [state, { type: "quit" }] },
};

/** These are the names that people know from IRC clients. */
const aliases: Record<string, string> = { j: "join", q: "query", close: "part", exit: "quit", names: "who" };

function run(state: State, typed: string): Transition {
  const { editing, current } = state;
  if (editing) {
    const to = state.timeline.messages.find(({ id }) => id === editing)?.to ?? current;
    return send(state, to, typed, typed, { replace: editing });
  }
  const answer = { replyTo: state.replying?.id };
  if (typed.startsWith("//")) return send(state, current, typed.slice(1), typed, answer);
  const [word, argument] = firstWord(typed.slice(1));
  // A path such as /scratch/run7 is not a command.
  if (!typed.startsWith("/") || word.includes("/")) return send(state, current, typed, typed, answer);
  if (!word) refuse("Type a command after the slash: /help lists them. To send a slash, type //.");
  const lower = word.toLowerCase();
  const name = (Object.hasOwn(aliases, lower) && aliases[lower]) || lower;
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (!command) {
    const guess = nearest(name, Object.keys(commands));
    const hint = guess ? `Did you mean /${guess}?` : "/help lists the commands.";
    refuse(`There is no command ${quoted(`/${word}`)}. ${hint} To send a slash, type //.`);
  }
  if (!argument && /^[A-Z]/.test(command.usage)) refuse(`Usage: /${name} ${command.usage}`);
  return command.run(state, argument, typed);
}

/** Handles Enter. A line that is refused stays in the editor. */
export function submit(state: State): Transition {
  const { text } = state.editor;
  if (text.trim() === "") return [state];
  const { typed, restored } = takeLine(state);
  const editor = { ...state.editor, ...draftOf(text.slice(typed.length + 1) || unsentLine(state.history)) };
  try {
    return run({ ...state, editor, restored, history: remember(state.history, typed), notice: null }, typed);
  } catch (error) {
    if (error instanceof ChatError) return [showNotice(state, error.message, "error")];
    throw error;
  }
}
