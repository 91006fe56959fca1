import { type Draft, type Editor, replace } from "./editor.js";

/** A run of Tab presses. */
export interface Completion {
  start: number;
  choices: readonly string[];
  index: number;
}

export interface Vocabulary {
  commands: string[];
  /** Those who spoke last come first. */
  users: string[];
  /** `user@node`. */
  senders: string[];
  rooms: string[];
  nodes: string[];
}

/** The path being typed, where the command takes one. It runs to the cursor, spaces and all. */
export function pathAt({ text, cursor }: Draft): { start: number; path: string } | null {
  const command = /^\/(?:upload +|get +(?:[0-9a-z]{12}-\w+ +)?)/.exec(text.slice(0, cursor));
  return command && { start: command[0].length, path: text.slice(command[0].length, cursor) };
}

const commonEmoji = [":eyes:", ":+1:", ":white_check_mark:", ":x:", ":-1:", ":pray:", ":tada:", ":fire:"];

function candidates(before: string, word: string, { commands, users, senders, rooms, nodes }: Vocabulary) {
  const people = users.map((user) => `@${user}`);
  if (before === "" && word.startsWith("/")) return commands.map((command) => `/${command}`);
  if (/^\/(ping|peers) +$/.test(before)) return nodes;
  if (/^\/(join|part|mute|unmute) +$/.test(before)) return [...rooms, ...people];
  if (/^\/(un)?react +$/.test(before)) return commonEmoji;
  if (/^\/(un)?ignore /.test(before)) return [...users, ...senders, ...nodes.map((node) => `${node}:`)];
  if (/^\/(search|filter) /.test(before)) {
    const terms = [...users.map((user) => `from:${user}`), "level:warn", "level:error", "has:file"];
    const more = before.startsWith("/search") ? [...rooms.map((room) => `in:${room}`), "since:1h"] : [];
    return [...terms, ...more, ...users, ...nodes];
  }
  if (/^\/(msg|query) +$/.test(before))
    return [...people, ...nodes.map((node) => `${node}:`), ...senders, ...rooms];
  if (word.startsWith("@")) return [...people, ...rooms];
  if (word.startsWith("#")) return rooms;
  if (word.includes("@")) return senders;
  return [...(before === "" ? users.map((user) => `${user}:`) : users), ...nodes];
}

export function completeWord({ text, cursor }: Draft, vocabulary: Vocabulary): Completion {
  let start = cursor;
  while (start > 0 && !/\s/.test(text.charAt(start - 1))) start--;
  const word = text.slice(start, cursor).toLowerCase();
  const fits = (choice: string) => ["", "#", "@", "@%", ":"].some((sign) => choice.startsWith(sign + word));
  const found = candidates(text.slice(0, start), word, vocabulary).filter((choice) =>
    fits(choice.toLowerCase()),
  );
  const space = text[cursor] === " " ? "" : " ";
  return { start, choices: [...new Set(found)].map((choice) => choice + space), index: -1 };
}

/** Puts the next or the previous choice in place of the one before. */
export function cycle(editor: Editor, completion: Completion, step: -1 | 1) {
  const { start, choices } = completion;
  if (choices.length === 0) return { editor, completion: null };
  const from = completion.index < 0 && step < 0 ? 0 : completion.index;
  const index = (from + step + choices.length) % choices.length;
  return {
    editor: replace(editor, start, editor.cursor, choices[index] ?? ""),
    // If there was only one choice, the next Tab starts again, for example inside the folder.
    completion: choices.length > 1 ? { ...completion, index } : null,
  };
}
