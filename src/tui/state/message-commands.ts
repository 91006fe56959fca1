// The slash commands that act on one message.

import { isSentFromHere } from "../../protocol/model/attention.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import { quoted } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { firstWord, unquoted } from "../text/arguments.js";
import { isOwn } from "./authorship.js";
import { type Run, refuse, requireOnline, send } from "./command.js";
import { draftOf } from "./editor.js";
import { type State, showNotice, type Transition } from "./state.js";
import { mayMissOwnMessage } from "./timeline.js";
import { Transcript } from "./transcript.js";
import { jumpToAnswered } from "./views.js";

/** The selected message, or else the newest loaded one that fits. */
function chosenMessage(state: State, fits: (message: Message) => boolean, what: string): Message {
  const { selected, timeline } = state;
  const found = timeline.messages.findLast((message) => (selected ? message.id === selected : fits(message)));
  if (found && fits(found)) return found;
  return refuse(selected ? `The selected message is not ${what}.` : `Select ${what} first, with Shift-Up.`);
}

function ownMessage(state: State): Message {
  // Otherwise the message before it would be changed by mistake.
  if (!state.selected && (state.sending > 0 || mayMissOwnMessage(state.timeline))) {
    refuse("Your last message is not shown yet. Press Enter when it is, or select one with Shift-Up.");
  }
  return chosenMessage(state, (message) => isOwn(message, state.me) && !message.deleted, "one of yours");
}

export function edit(state: State, text: string, typed: string): Transition {
  const { id, to, text: old } = ownMessage(state);
  if (text) return send(state, to, text, typed, { replace: id });
  return [
    {
      ...state,
      view: { name: "chat" },
      editing: id,
      replying: null,
      editor: { ...state.editor, ...draftOf(old) },
    },
  ];
}

export function erase(state: State, argument: string): Transition {
  if (argument) return [requireOnline(state), { type: "delete", id: unquoted(argument) }];
  const { id, text, file } = ownMessage(requireOnline(state));
  const start = readableLines(text.slice(0, 200))[0] || file?.name || "";
  const asked = showNotice(state, `Erase ${quoted(start)} on every node? Press y or n.`, "warn");
  return [{ ...asked, confirmation: { key: "y", effect: { type: "delete", id } } }];
}

export function get(state: State, argument: string, typed: string): Transition {
  const [word, rest] = firstWord(argument);
  const [id, path] = parseMessageId(word)
    ? [word, rest]
    : [chosenMessage(state, ({ file }) => file !== undefined, "a message with a file").id, argument];
  return [requireOnline(state), { type: "get", id, path: path.trim(), typed, typedIn: state.current }];
}

/** The last message in sight from somebody else. In a flood, that is a person's before an alert. */
function lastToAnswer(state: State): Message | undefined {
  const transcript = new Transcript(state);
  const visible = transcript.items.slice(transcript.top.index, transcript.bottomIndex + 1);
  const items = visible.filter(({ message, run }) => !message.deleted && !run?.hidden);
  const others = items.filter(({ message }) => !isSentFromHere(message, state.me));
  // The few alerts that follow a message are not a run yet, but they are from a sender who has one.
  const flooding = new Set(items.flatMap(({ run }) => [...(run?.senders ?? [])]));
  const found =
    others.findLast(({ message }) => !flooding.has(message.from)) ?? others.at(-1) ?? items.at(-1);
  return found?.message;
}

function messageToAnswer(state: State): Message {
  if (state.selected) return chosenMessage(state, ({ deleted }) => !deleted, "there any more");
  return state.aimedAt ?? lastToAnswer(state) ?? refuse("There is no message in sight to answer.");
}

/** Fixes the message as soon as the command is typed, so that one which arrives meanwhile does not get the answer. */
export function aim(state: State): State {
  const [command] = /^\/(?:reply|react|unreact) /i.exec(state.editor.text) ?? [];
  const isAiming =
    command && !state.selected && !parseMessageId(firstWord(state.editor.text.slice(command.length, 64))[0]);
  const aimedAt = isAiming ? (state.aimedAt ?? lastToAnswer(state) ?? null) : null;
  return aimedAt === state.aimedAt ? state : { ...state, aimedAt };
}

/** Splits off the id at the start of an argument, or else chooses a message. */
function idAndRest(state: State, argument: string): [id: string, rest: string] {
  const [word, rest] = firstWord(argument);
  return parseMessageId(word) ? [word, rest] : [messageToAnswer(state).id, argument];
}

/** With no text, it shows what will be answered, and the next line is the answer. */
export function reply(state: State, argument: string, typed: string): Transition {
  if (!argument) return [{ ...state, view: { name: "chat" }, replying: messageToAnswer(state) }];
  const [replyTo, text] = idAndRest(state, argument);
  return text ? send(state, state.current, text, typed, { replyTo }) : refuse("Usage: /reply [ID] TEXT");
}

export const react =
  (remove: boolean): Run =>
  (state, argument, typed) => {
    const [id, rest] = idAndRest(requireOnline(state), argument);
    return [state, { type: "react", id, emoji: rest.trim() || "👍", remove, typed, typedIn: state.current }];
  };

export function jump(state: State): Transition {
  return [
    jumpToAnswered(
      state,
      chosenMessage(state, ({ replyTo }) => replyTo !== undefined, "a reply"),
    ),
  ];
}
