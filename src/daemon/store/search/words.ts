// biome-ignore-all lint/suspicious/noControlCharactersInRegex: job output is full of them

// What a search matches. The index only narrows down the messages, and these rules then decide.
import { visibleText } from "../../../text/terminal-output.js";
import { complete, type Steps } from "../workers/serve-tasks.js";

/** The words that a user searches for. They are never read as query syntax. */
export interface Search {
  /** Folded words that must occur whole. These can be looked up in the index. */
  words: string[];
  /** Lower-case strings that must occur exactly. */
  literals: string[];
}

/** Words in other scripts are found by scanning, because several of those scripts put no spaces between words. */
const spacedScripts = "\\p{sc=Latin}\\p{sc=Greek}\\p{sc=Cyrillic}";
const indexable = new RegExp(`^[${spacedScripts}!-~]+$`, "u");
const separators = new RegExp(`[^${spacedScripts}0-9]+`, "gu");
const controls = /[\0-\x08\x0b-\x1f]/;
const controlSequences = /\x1b\[[0-?]*[ -/]*[@-~]/g;
/** Testing a text of this length for one word takes long enough to let other queries run in between. */
const longText = 65_536;
/** Up to 16,384 characters, ending with a line if possible, and otherwise with a word. */
const piece = /.{1,16384}$|.{0,16383}\n|.{0,16383}\s|.{1,16384}/gs;

/** Whether a terminal may show the text as other than it is written. */
export function hasControls(text: string): boolean {
  return controls.test(text);
}

/** Like `visibleText`, but it draws a long text in pieces, because drawing a hostile one can take a second. */
export function* drawText(text: string): Steps<string> {
  if (!controls.test(text)) return text;
  let drawn = "";
  for (const [part] of text.matchAll(piece)) {
    yield;
    drawn += `${visibleText(part)}\n`;
  }
  return drawn;
}

/** Returns the text that a terminal shows, followed by the text as it was written, so that nothing can be hidden. */
export function* searchableText(text: string): Steps<string> {
  return controls.test(text) ? (yield* drawText(text)) + text.replace(controlSequences, " ") : text;
}

/**
 * Removes differences of case and of Latin accents. In the result, only ASCII characters separate words, and so
 * SQLite's `ascii` tokenizer finds the same words as `Matcher`.
 */
export function fold(text: string): string {
  if (!/[^\0-~]/.test(text)) return text.toLowerCase();
  return text
    .toLowerCase()
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replace(/[\u00c0-\u024f\u1e00-\u1eff]+/g, (accented) => accented.normalize("NFD"))
    .replace(/[\u0300-\u036f]+/g, "")
    .replace(separators, " ");
}

/** Returns what the index is given for a text. Its tokenizer needs no help with printable ASCII. */
export function indexedText(text: string): string {
  return /[^ -~\n]/.test(text) ? fold(complete(searchableText(text))) : text;
}

export function parseSearch(text: string): Search | null {
  const terms = text.split(/[\s\0]+/).filter((term) => term !== "");
  if (terms.length === 0) return null;
  const words = new Set<string>();
  const literals = new Set<string>();
  for (const term of terms) {
    const parts = indexable.test(term) ? (fold(term).match(/[a-z0-9\x80-\uffff]+/g) ?? []) : [];
    for (const part of parts) words.add(part);
    if (parts.length !== 1 || /[^\p{L}\p{N}]/u.test(term)) literals.add(term.toLowerCase());
  }
  return { words: [...words], literals: [...literals] };
}

export class Matcher {
  readonly #literals: string[];
  readonly #words: RegExp[];

  constructor({ words, literals }: Search) {
    const letter = "[a-z0-9\\x80-\\uffff]";
    this.#literals = literals;
    this.#words = words.map((word) => new RegExp(`(?<!${letter})${word}(?!${letter})`));
  }

  /** A quick test for a short text. It passes any text that would have to be drawn first. */
  readonly mayMatch = (text: string): boolean => {
    if (controls.test(text)) return true;
    const lower = this.#literals.length > 0 ? text.toLowerCase() : "";
    if (!this.#literals.every((literal) => lower.includes(literal))) return false;
    const folded = this.#words.length > 0 ? fold(text) : "";
    return this.#words.every((word) => word.test(folded));
  };

  *matches(message: string): Steps<boolean> {
    const text = yield* searchableText(message);
    const lower = this.#literals.length > 0 ? text.toLowerCase() : "";
    for (const literal of this.#literals) {
      if (!lower.includes(literal)) return false;
      if (text.length > longText) yield;
    }
    const folded = this.#words.length > 0 ? fold(text) : "";
    for (const word of this.#words) {
      if (!word.test(folded)) return false;
      if (text.length > longText) yield;
    }
    return true;
  }
}
