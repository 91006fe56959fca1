// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding control characters is this file's job

import { ChatError } from "../errors.js";

/** What a terminal would act on: C0, DEL, C1, Unicode line breaks, and marks that change the direction of text. */
const controlCharacters = /[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;
const controlsInLines = new RegExp(`${controlCharacters.source}(?<![\\t\\n])`, "g");

function escapeCharacter(character: string): string {
  const code = character.charCodeAt(0);
  if (code < 0x20 || code === 0x7f) return `^${String.fromCharCode(code ^ 0x40)}`;
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** Returns one line that is safe to print on a terminal. Use it for names, and for anything shown in an error. */
export function escapeControls(text: string): string {
  return text.replace(controlCharacters, escapeCharacter);
}

/** Like `escapeControls`, but keeps tabs and newlines. */
export function escapeControlsInLines(text: string): string {
  return text.replace(controlsInLines, escapeCharacter);
}

/** Removes the secret from anything that looks like a token. The token's id stays, because it says which to revoke. */
export function hideTokens(text: string): string {
  return text.replace(/(rct_[0-9a-z]{12}_)[0-9a-f]{8,}/gi, "$1…");
}

/** Quotes a user's input for an error message, shortened and safe to print. */
export function quoted(input: string): string {
  const text = hideTokens(input);
  return `"${escapeControls(text.length > 80 ? `${text.slice(0, 80).replace(/\p{Cs}$/u, "")}…` : text)}"`;
}

/** The error for a value that cannot be read. `problem` continues the sentence, as in "is not a path". */
export function invalidValue(text: string, problem: string): ChatError {
  return new ChatError("invalid", `${quoted(text)} ${problem}.`);
}

/** What is shown in place of an erased message's text. */
export function deletedLabel({
  deletedBy,
  deletedBefore,
}: {
  deletedBy?: string | undefined;
  deletedBefore?: number | undefined;
}): string {
  const by = deletedBy ? ` by ${escapeControls(deletedBy)}` : "";
  return `(deleted${by}${deletedBefore ? `; the ${deletedBefore} messages before it were deleted too` : ""})`;
}
