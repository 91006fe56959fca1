import { quoted } from "../../text/display.js";
import { commands, submit } from "./commands.js";
import { type Completion, completeWord, cycle, pathAt } from "./completion.js";
import { listedConversations, switchBy, switchTo, unreadConversations } from "./conversations.js";
import { endSearchLine, forgetDeletedLines, setDraftAside, startSearchLine } from "./drafts.js";
import { clear, draftOf, edits, insert, moveByLine } from "./editor.js";
import { openMap } from "./fabric-map.js";
import { browse } from "./input-history.js";
import { layoutOf } from "./layout.js";
import { aim } from "./message-commands.js";
import { follow, selectBy, toggleUnfolded } from "./scrolling.js";
import { showMentions, showsHits } from "./search.js";
import { type Key, type State, showNotice, type Transition } from "./state.js";
import { isFollowing, requestPage } from "./timeline.js";
import { choose, moveBy, moveOnMap, showChat, toggle } from "./views.js";
import { vocabularyOf } from "./vocabulary.js";

/** This is well above the largest message, so that a draft can be cut down to size. */
export const maxDraftLength = 2 * 1024 * 1024;

const links = { name: "fabric", row: 0, filter: "" } as const;
const mapSteps = new Map([
  ["left", -1],
  ["right", 1],
]);

const showsTranscript = ({ view }: State) => view.name === "chat" || view.name === "bare";

export function applyChoices(state: State, completion: Completion, step: -1 | 1 = 1): State {
  return { ...state, ...cycle(state.editor, completion, step) };
}

function complete(state: State, step: -1 | 1): Transition {
  if (!state.editor.text && state.view.name === "fabric") return [{ ...state, view: openMap }];
  if (!state.editor.text && state.view.name === "map") return [{ ...state, view: links }];
  if (state.completion) return [applyChoices(state, state.completion, step)];
  const path = pathAt(state.editor);
  if (path) return [state, { type: "listPaths", ...path }];
  return [applyChoices(state, completeWord(state.editor, vocabularyOf(state, Object.keys(commands))), step)];
}

function arrow(state: State, step: -1 | 1): Transition {
  if (state.view.name !== "chat") return moveBy(state, step);
  const editor = moveByLine(state.editor, step);
  if (editor) return [{ ...state, editor }];
  const found = state.editing ? null : browse(state.history, state.editor.text, step);
  return [
    found ? { ...state, history: found.history, editor: { ...state.editor, ...draftOf(found.text) } } : state,
  ];
}

function page(state: State, direction: -1 | 1): Transition {
  return moveBy(state, direction * Math.max(1, layoutOf(state).main.height - 2));
}

function toEnd(state: State, direction: -1 | 1): Transition {
  if (!showsTranscript(state)) return moveBy(state, direction * Number.MAX_SAFE_INTEGER);
  return [
    direction > 0 ? follow(state) : { ...state, timeline: requestPage(state.timeline, { at: "oldest" }) },
  ];
}

function stopEditing(state: State): State {
  return { ...state, editor: clear(state.editor), editing: null, notice: null };
}

function interrupt(state: State): Transition {
  if (state.view.name === "bare") return [showChat(state)];
  if (state.editor.text || state.editing) return [stopEditing(state)];
  if (state.setAside || state.replying) return back(state);
  if (state.transfer) return [state, { type: "cancelTransfer" }];
  const drafts = [...state.saved].filter(([, { draft }]) => draft.text).map(([name]) => name);
  const warning = drafts.length > 0 ? ` You have unsent drafts in ${drafts.join(", ")}.` : "";
  const asked = showNotice(state, `Press Ctrl-C again to quit.${warning}`, "warn");
  return [{ ...asked, confirmation: { key: "ctrl-c", effect: { type: "quit" } } }];
}

function back(state: State): Transition {
  if (state.setAside) return [{ ...endSearchLine(showChat(state)), notice: null }];
  if (state.view.name === "map" && state.view.details)
    return [{ ...state, view: { ...state.view, details: false } }];
  if (state.view.name !== "chat") return [{ ...showChat(state), notice: null }];
  if (state.replying) return [{ ...state, replying: null, notice: null }];
  return [state.editing ? stopEditing(state) : { ...follow(state), notice: null }];
}

function nextActivity(state: State): Transition {
  const [first] = unreadConversations(state);
  return [first ? switchTo(state, first.name) : showNotice(state, "Nothing is unread elsewhere.", "muted")];
}

function startSearch(state: State): Transition {
  return [state.editing ? state : startSearchLine(showChat(state))];
}

function toggleMentions(state: State): Transition {
  if (state.view.name === "mentions") return back(state);
  if (!state.online)
    return [showNotice(state, "The daemon is not connected, so the mentions are unknown.", "error")];
  return state.editing ? [state] : showMentions(setDraftAside(showChat(state)));
}

/** A draft stays aside while the hits are shown, because Enter must go to a hit and not send the draft. */
function resumeDraft([state, ...effects]: Transition): Transition {
  const isSearching = showsHits(state.view) || state.editor.text !== "";
  return [isSearching ? state : endSearchLine(state), ...effects];
}

function toNumber(state: State, number: number): Transition {
  const conversation = listedConversations(state)[number - 1];
  return [conversation ? switchTo(state, conversation.name) : state];
}

type Binding = [keys: string, press: (state: State) => Transition];

const bindings: Binding[] = [
  ["enter", (state) => (state.editor.text && state.view.name !== "bare" ? submit(state) : choose(state))],
  ["tab", (state) => complete(state, 1)],
  ["shift-tab", (state) => complete(state, -1)],
  ["up", (state) => arrow(state, -1)],
  ["down", (state) => arrow(state, 1)],
  ["pageup", (state) => page(state, -1)],
  ["pagedown", (state) => page(state, 1)],
  ["alt-home ctrl-home alt-<", (state) => toEnd(state, -1)],
  ["alt-end ctrl-end alt->", (state) => toEnd(state, 1)],
  ["shift-up alt-up ctrl-up", (state) => [selectBy(showChat(state), -1)]],
  ["shift-down alt-down ctrl-down", (state) => [selectBy(showChat(state), 1)]],
  ["ctrl-n alt-right", (state) => [switchBy(state, 1)]],
  ["ctrl-p alt-left", (state) => [switchBy(state, -1)]],
  ...[1, 2, 3, 4, 5, 6, 7, 8, 9, 10].map((n): Binding => [`alt-${n % 10}`, (state) => toNumber(state, n)]),
  ["alt-a", nextActivity],
  ["alt-u", (state) => [showChat(state), { type: "findUnread" }]],
  ["f4 alt-e", (state) => [toggleUnfolded(state)]],
  ["f3 alt-m", toggleMentions],
  ["alt-l", (state) => [toggle(state, { name: "bare", followed: isFollowing(state.timeline) })]],
  ["f1 alt-h", (state) => [toggle(state, { name: "help", row: 0 })]],
  ["f2 alt-p", (state) => [state.view.name === "map" ? showChat(state) : toggle(state, links)]],
  ["ctrl-r", startSearch],
  ["escape ctrl-g", back],
  ["ctrl-c", interrupt],
  ["ctrl-l", (state) => [state, { type: "redraw" }]],
  ["ctrl-z", (state) => [state, { type: "suspend" }]],
];

const byKey = new Map(bindings.flatMap(([keys, press]) => keys.split(" ").map((key) => [key, press])));

function type(state: State, text: string): State {
  if (state.editor.text.length + text.length > maxDraftLength) {
    return showNotice(state, "That is too long for a message. Use /upload to send it as a file.", "error");
  }
  return { ...state, editor: insert(state.editor, text) };
}

/** Presses the keys that were held back while the conversation was opening. */
export function finishOpening(opened: State): Transition {
  let transition: Transition = [{ ...opened, opening: null }];
  for (const key of opened.opening?.typedAhead ?? []) {
    const [state, ...earlier]: Transition = transition;
    const [next, ...effects] = press(state, key);
    transition = [next, ...earlier, ...effects];
  }
  return transition;
}

/** What was typed for another conversation must not be sent to this one, so it only goes into the input. */
export function abandonOpening(state: State): State {
  const keys = state.opening?.typedAhead ?? [];
  const text = keys.map(({ name, text = "" }) => (name === "enter" ? "\n" : text)).join("");
  return type({ ...state, opening: null }, text.trimEnd());
}

/** The reducer for the keyboard. */
export function press(state: State, key: Key): Transition {
  const [next, ...effects] = applyKey(state, key);
  return [aim(next), ...effects];
}

function applyKey(before: State, key: Key): Transition {
  if (key.name === "focus" || key.name === "blur")
    return [{ ...before, focused: key.name === "focus", focusKnown: true }];
  const { confirmation, opening } = before;
  if (opening && !["ctrl-l", "ctrl-z"].includes(key.name)) {
    if (key.name === "ctrl-c") return [abandonOpening({ ...before, notice: null })];
    const next = { ...before, opening: { ...opening, typedAhead: [...opening.typedAhead, key] } };
    return [showNotice(next, `Opening ${quoted(opening.to)}. Ctrl-C cancels.`, "muted")];
  }
  const edit = edits.get(key.name);
  const state: State = {
    // While the user only cuts and moves, Ctrl-Y may still bring a line back.
    ...(edit ? before : forgetDeletedLines(before)),
    focused: true,
    confirmation: null,
    notice: confirmation ? null : before.notice,
    completion: key.name.endsWith("tab") ? before.completion : null,
  };
  if (confirmation && confirmation.key === (key.text ?? key.name)) return [state, confirmation.effect];
  if (confirmation?.key === "y" && key.text === "n") return [state];
  const step = state.view.name === "map" && !state.editor.text && mapSteps.get(key.name);
  if (step) return [moveOnMap(state, 0, step)];
  const bound = byKey.get(key.name);
  if (bound) return resumeDraft(bound(state));
  // The bare view has no input line, and nobody should type blind.
  const visible = state.view.name === "bare" ? showChat(state) : state;
  if (key.text !== undefined) return [type(visible, key.text)];
  return [edit ? { ...visible, editor: edit(state.editor) } : state];
}
