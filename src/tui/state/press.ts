import { type Completion, completeWord, cycle, pathAt } from "../input/completion.js";
import { clear, draftOf, edits, insert, moveByLine } from "../input/editor.js";
import type { Key } from "../input/keys.js";
import { browse } from "../input/recall.js";
import { layoutOf } from "../view/layout.js";
import { commands, submit } from "./commands.js";
import { active, listed, switchBy, switchTo } from "./conversations.js";
import { follow, selectBy } from "./scrolling.js";
import { type State, type Step, tell } from "./state.js";
import { headFor, isFollowing } from "./timeline.js";
import { choose, moveBy, showChat, toggle } from "./views.js";
import { vocabularyOf } from "./vocabulary.js";

/** Well above the largest message, so that a draft can be cut down to size. */
export const draftLength = 2 * 1024 * 1024;

const showsTranscript = ({ view }: State) => view.name === "chat" || view.name === "bare";

export function takeChoices(state: State, completion: Completion, step: -1 | 1 = 1): State {
  return { ...state, ...cycle(state.editor, completion, step) };
}

function complete(state: State, step: -1 | 1): Step {
  if (state.completion) return [takeChoices(state, state.completion, step)];
  const path = pathAt(state.editor);
  if (path) return [state, { do: "listPaths", ...path }];
  return [takeChoices(state, completeWord(state.editor, vocabularyOf(state, Object.keys(commands))), step)];
}

function arrow(state: State, step: -1 | 1): Step {
  if (state.view.name !== "chat") return moveBy(state, step);
  const editor = moveByLine(state.editor, step);
  if (editor) return [{ ...state, editor }];
  const found = state.editing ? null : browse(state.recall, state.editor.text, step);
  return [
    found ? { ...state, recall: found.recall, editor: { ...state.editor, ...draftOf(found.text) } } : state,
  ];
}

function page(state: State, direction: -1 | 1): Step {
  return moveBy(state, direction * Math.max(1, layoutOf(state).main.height - 2));
}

function toEnd(state: State, direction: -1 | 1): Step {
  if (!showsTranscript(state)) return moveBy(state, direction * Number.MAX_SAFE_INTEGER);
  return [direction > 0 ? follow(state) : { ...state, timeline: headFor(state.timeline, { at: "oldest" }) }];
}

function stopEditing(state: State): State {
  return { ...state, editor: clear(state.editor), editing: null, notice: null };
}

function interrupt(state: State): Step {
  if (state.view.name === "bare") return [showChat(state)];
  if (state.editor.text || state.editing) return [stopEditing(state)];
  if (state.transfer) return [state, { do: "cancelTransfer" }];
  const drafts = [...state.places].filter(([, { draft }]) => draft.text).map(([name]) => name);
  const warning = drafts.length > 0 ? ` Not sent: what you wrote in ${drafts.join(", ")}.` : "";
  const asked = tell(state, `Press Ctrl-C again to quit.${warning}`, "warn");
  return [{ ...asked, offer: { key: "ctrl-c", action: { do: "quit" } } }];
}

function back(state: State): Step {
  if (state.view.name !== "chat") return [{ ...showChat(state), notice: null }];
  return [state.editing ? stopEditing(state) : { ...follow(state), notice: null }];
}

function nextActivity(state: State): Step {
  const [first] = active(state);
  return [first ? switchTo(state, first.name) : tell(state, "Nothing is unread elsewhere.", "muted")];
}

function startSearch(state: State): Step {
  const { editor } = state;
  if (state.editing || editor.text.startsWith("/search ")) return [state];
  return [{ ...showChat(state), editor: { ...editor, ...draftOf(`/search ${editor.text}`) } }];
}

function toNumber(state: State, number: number): Step {
  const conversation = listed(state)[number - 1];
  return [conversation ? switchTo(state, conversation.name) : state];
}

type Binding = [keys: string, press: (state: State) => Step];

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
  ["alt-up ctrl-up", (state) => [selectBy(showChat(state), -1)]],
  ["alt-down ctrl-down", (state) => [selectBy(showChat(state), 1)]],
  ["ctrl-n alt-right", (state) => [switchBy(state, 1)]],
  ["ctrl-p alt-left", (state) => [switchBy(state, -1)]],
  ...[1, 2, 3, 4, 5, 6, 7, 8, 9, 10].map((n): Binding => [`alt-${n % 10}`, (state) => toNumber(state, n)]),
  ["alt-a", nextActivity],
  ["alt-u", (state) => [showChat(state), { do: "findUnread" }]],
  ["alt-e", (state) => [{ ...state, unfolded: !state.unfolded }]],
  ["alt-l", (state) => [toggle(state, { name: "bare", followed: isFollowing(state.timeline) })]],
  ["f1 alt-h", (state) => [toggle(state, { name: "help", row: 0 })]],
  ["f2 alt-p", (state) => [toggle(state, { name: "fabric", row: 0, filter: "" })]],
  ["ctrl-r", startSearch],
  ["escape ctrl-g", back],
  ["ctrl-c", interrupt],
  ["ctrl-l", (state) => [state, { do: "redraw" }]],
  ["ctrl-z", (state) => [state, { do: "suspend" }]],
];

const byKey = new Map(bindings.flatMap(([keys, press]) => keys.split(" ").map((key) => [key, press])));

function type(state: State, text: string): State {
  if (state.editor.text.length + text.length > draftLength) {
    return tell(state, "That is too much for a message. Send it as a file, with /upload.", "error");
  }
  return { ...state, editor: insert(state.editor, text) };
}

export function press(before: State, key: Key): Step {
  if (key.name === "focus" || key.name === "blur") return [{ ...before, focused: key.name === "focus" }];
  const { offer } = before;
  const state: State = {
    ...before,
    focused: true,
    offer: null,
    notice: offer ? null : before.notice,
    completion: key.name.endsWith("tab") ? before.completion : null,
  };
  if (offer && offer.key === (key.text ?? key.name)) return [state, offer.action];
  const bound = byKey.get(key.name);
  if (bound) return bound(state);
  // The bare view has no input line, and nobody should type blind.
  const visible = state.view.name === "bare" ? showChat(state) : state;
  if (key.text !== undefined) return [type(visible, key.text)];
  const edit = edits.get(key.name);
  return [edit ? { ...visible, editor: edit(state.editor) } : state];
}
