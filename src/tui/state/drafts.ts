import { type Draft, draftOf } from "./editor.js";
import { unsentLine } from "./input-history.js";
import type { RestoredLine, State } from "./state.js";

// The input line can be lent to a search, and can get back lines that were not sent. No draft is lost by either.

const maxRestored = 100;
const searchPrefix = "/search ";

/** The length of the line and its line break if it stands at this place in the draft, and otherwise 0. */
function lengthAt(draft: string, line: string, at: number): number {
  return draft.startsWith(line, at) && (draft[at + line.length] ?? "\n") === "\n" ? line.length + 1 : 0;
}

/** Returns a line that could not be sent to the draft that it came from. Lines stand in the order of their sending. */
export function restoreDraft(before: State, returned: RestoredLine): State {
  const { name, line, serial } = returned;
  const restored = [...before.restored, returned].sort((a, b) => a.serial - b.serial);
  const state = { ...before, restored: restored.slice(-maxRestored) };
  const joined = (draft = "") => {
    let at = 0;
    for (const other of restored)
      if (other.name === name && other.serial < serial) at += lengthAt(draft, other.line, at);
    const parts = [draft.slice(0, Math.max(0, at - 1)), line, draft.slice(at)];
    return draftOf(parts.filter(Boolean).join("\n"));
  };
  if (name !== state.current) {
    const { anchor = null, draft } = state.saved.get(name) ?? {};
    return { ...state, saved: new Map(state.saved).set(name, { anchor, draft: joined(draft?.text) }) };
  }
  if (state.setAside) return { ...state, setAside: joined(state.setAside.text) };
  return { ...state, editor: { ...state.editor, ...joined(state.editor.text) }, completion: null };
}

/**
 * Returns what Enter sends. A line that came back is sent by itself. Joined to what follows, it would be a
 * new message, and a duplicate.
 */
export function takeLine(state: State): { typed: string; restored: State["restored"] } {
  const { editor, restored, current } = state;
  const first = restored.find(({ name, line }) => name === current && lengthAt(editor.text, line, 0) > 0);
  return { typed: first?.line ?? editor.text, restored: restored.filter((other) => other !== first) };
}

/** Forgets the lines that came back and that the user has since deleted or changed. */
export function forgetDeletedLines(state: State): State {
  if (state.restored.length === 0) return state;
  const drafts = `\n${state.editor.text}\n${unsentLine(state.history)}\n${state.setAside?.text ?? ""}\n`;
  const restored = state.restored.filter(
    ({ name, line }) => name !== state.current || drafts.includes(`\n${line}\n`),
  );
  return { ...state, restored };
}

function isSearchLine(text: string): boolean {
  return text.startsWith(searchPrefix.trim());
}

/** The draft of the open conversation, with whatever was set aside for a search. */
export function wholeDraft({ editor: { text, cursor }, setAside, history }: State): Draft {
  if (!setAside) return text ? { text, cursor } : draftOf(unsentLine(history));
  return !text || isSearchLine(text) ? setAside : draftOf(`${setAside.text}\n${text}`);
}

/** Frees the input line, and puts `line` in it. */
export function setDraftAside(state: State, line = ""): State {
  const draft = wholeDraft(state);
  return { ...state, setAside: draft.text ? draft : null, editor: { ...state.editor, ...draftOf(line) } };
}

export function startSearchLine(state: State): State {
  return isSearchLine(state.editor.text) ? state : setDraftAside(state, searchPrefix);
}

/** Puts back the draft that a search has set aside. */
export function endSearchLine(state: State): State {
  if (!state.setAside) return state;
  return { ...state, setAside: null, editor: { ...state.editor, ...wholeDraft(state) } };
}
