// biome-ignore-all lint/suspicious/noControlCharactersInRegex: a keyboard sends control characters

import type { Key as InkKey } from "ink";
import type { Key } from "../state/state.js";
import { unfinishedSequence } from "./key-aliases.js";

/** This is longer than the gaps within a paste, and shorter than a person notices. */
const quietMs = 15;
/** Once a paste is under way, a slow connection gets more time for the rest of it. */
const quietInPasteMs = 100;

const inkNames = Object.entries({
  upArrow: "up",
  downArrow: "down",
  leftArrow: "left",
  rightArrow: "right",
  pageUp: "pageup",
  pageDown: "pagedown",
  home: "home",
  end: "end",
  return: "enter",
  tab: "tab",
  backspace: "backspace",
  delete: "delete",
} satisfies Partial<Record<keyof InkKey, string>>) as [keyof InkKey, string][];

/** Ink reports that one of these was pressed, but not which. */
const functionKeys = {
  f1: /\x1b(?:OP|\[P|\[11~|\[\[A)/,
  f2: /\x1b(?:OQ|\[Q|\[12~|\[\[B)/,
  f3: /\x1b(?:OR|\[13~|\[\[C)/,
  f4: /\x1b(?:OS|\[S|\[14~|\[\[D)/,
};
/** Ink does not report these at all. */
const droppedKeys = { focus: /\x1b\[I/, blur: /\x1b\[O/ };

/** The names of the sequences that occur in the text, in order. */
function sequencesIn(text: string, sequences: Record<string, RegExp>): string[] {
  const names = Object.keys(sequences);
  const pattern = Object.values(sequences).map(({ source }) => `(${source})`);
  return [...text.matchAll(new RegExp(pattern.join("|"), "g"))].map(
    ([, ...groups]) => names[groups.findIndex(Boolean)] ?? "",
  );
}

/** Nobody types on within a few milliseconds of Enter, so this must be a paste. */
const severalLines = /[\r\n][^\r\n]/;

function pastedText(text: string): Key {
  return { name: "text", text: text.replace(/\r\n?/g, "\n").replace(/\n$/, "") };
}

function typedKeys(text: string): Key[] {
  return (text.match(/\r\n|[\r\n\t]|[^\r\n\t]+/g) ?? []).map((part): Key => {
    if (part === "\t") return { name: "tab" };
    return /^[\r\n]/.test(part) ? { name: "enter" } : { name: "text", text: part };
  });
}

/**
 * Turns Ink's input events into the key names that the bindings use. Keys that arrive together are
 * delivered together, so they cost one frame.
 *
 * Enter is held back for a moment. If more text follows at once, it was part of a paste from a terminal
 * that does not mark its pastes, and it must not send the line.
 */
export class KeyReader {
  readonly #onKeys: (keys: Key[]) => void;
  #keys: Key[] = [];
  #heldText = "";
  #pasted = "";
  #pasteContinues = false;
  #functionKeys: string[] = [];
  #droppedKeys: string[] = [];
  /** The start of an escape sequence that the last chunk left unfinished. */
  #unfinished = "";
  #events = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(onKeys: (keys: Key[]) => void) {
    this.#onKeys = onKeys;
  }

  /** Takes each chunk of input before Ink parses it, for the few keys that Ink has no name for. */
  peek(chunk: string): void {
    const text = this.#unfinished + chunk;
    this.#unfinished = unfinishedSequence(text);
    this.#functionKeys = sequencesIn(text, functionKeys);
    this.#droppedKeys = this.#droppedKeys.concat(sequencesIn(text, droppedKeys));
    this.#deliverSoon();
  }

  input(input: string, key: InkKey): void {
    const special = inkNames.find(([flag]) => key[flag])?.[1];
    const shift = key.shift && special;
    const modifiers = `${key.ctrl ? "ctrl-" : ""}${key.meta ? "alt-" : ""}${shift ? "shift-" : ""}`;
    if (key.escape) {
      // Ink reads two quick presses as Alt-Escape.
      for (let presses = key.meta ? 2 : 1; presses > 0; presses--) this.#add({ name: "escape" });
    } else if (!modifiers && (key.return || key.tab)) this.#heldText += key.tab ? "\t" : "\r";
    else if (modifiers || special) this.#add({ name: modifiers + (special ?? input) });
    else if (input === "") this.#add({ name: this.#functionKeys.shift() ?? "unknown" });
    else this.#addRun(input);
    this.#deliverSoon();
  }

  /** Says that the next paste is only a part, and that the one after it continues it. */
  expectPartialPaste(): void {
    this.#pasteContinues = true;
  }

  paste(text: string): void {
    this.#pasted += text;
    if (!this.#pasteContinues) {
      this.#add(pastedText(this.#pasted));
      this.#pasted = "";
    }
    this.#pasteContinues = false;
    this.#deliverSoon();
  }

  /** Delivers everything now, with no wait for the rest of a paste. */
  flush(): void {
    this.#releaseText();
    this.#deliver();
  }

  stop(): void {
    this.#events++;
    clearTimeout(this.#timer);
  }

  /** Ink passes on fast typing as one string, with any Ctrl keys inside it. */
  #addRun(run: string): void {
    for (const [index, part] of run.split(/([\x00-\x08\x0b\x0c\x0e-\x1f])/).entries()) {
      if (index % 2 === 0) this.#heldText += part;
      else this.#add({ name: `ctrl-${String.fromCharCode(part.charCodeAt(0) + 0x60)}` });
    }
  }

  #add(key: Key): void {
    this.#releaseText();
    this.#keys.push(key);
  }

  #releaseText(): void {
    const text = this.#heldText;
    this.#heldText = "";
    for (const key of severalLines.test(text) ? [pastedText(text)] : typedKeys(text)) this.#keys.push(key);
  }

  #deliverSoon(): void {
    const event = ++this.#events;
    const isLatest = () => event === this.#events;
    clearTimeout(this.#timer);
    queueMicrotask(() => {
      if (!isLatest()) return;
      if (!/[\r\n]|\t./.test(this.#heldText)) return this.flush();
      this.#deliver();
      // After a stall, timers run before input is read. The immediate lets waiting input go first.
      const whenQuiet = () => setImmediate(() => isLatest() && this.flush());
      this.#timer = setTimeout(whenQuiet, severalLines.test(this.#heldText) ? quietInPasteMs : quietMs);
    });
  }

  #deliver(): void {
    const keys = [...this.#keys, ...this.#droppedKeys.map((name) => ({ name }))];
    this.#keys = [];
    this.#droppedKeys = [];
    if (keys.length > 0) this.#onKeys(keys);
  }
}
