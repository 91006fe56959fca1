// biome-ignore-all lint/suspicious/noControlCharactersInRegex: a keyboard sends control characters

/** Typed or pasted text, or a named key such as `ctrl-a`, `alt-1` or `pageup`. */
export type Key = { name: string; text?: undefined } | { name: "text"; text: string };

export interface Decoded {
  keys: Key[];
  /** What the next bytes may yet give another meaning. */
  rest: string;
}

const pasteStart = "\x1b[200~";
export const pasteEnd = "\x1b[201~";

const byLetter: Record<string, string> = {
  A: "up",
  B: "down",
  C: "right",
  D: "left",
  F: "end",
  H: "home",
  I: "focus",
  M: "enter",
  O: "blur",
  P: "f1",
  Q: "f2",
  Z: "shift-tab",
};
const byNumber: Record<string, string> = {
  1: "home",
  3: "delete",
  4: "end",
  5: "pageup",
  6: "pagedown",
  7: "home",
  8: "end",
  11: "f1",
  12: "f2",
};
const byControl: Record<string, string> = {
  "\r": "enter",
  "\n": "enter",
  "\t": "tab",
  "\b": "backspace",
  "\x7f": "backspace",
  "\x1b": "escape",
  "\x1f": "ctrl-_",
};

const sequence = /^(\x1b?)\x1b(?:\[\[([A-E])|\[([0-?]*)[ -/]*([@-~])|O([0-9;]*)([@-~]))/;
const unfinished = /^\x1b?\x1b(?:\[\[?[0-?]*[ -/]*|O[0-9;]*)?$/;
/** What a paste is made of where the terminal does not bracket it. */
const prose = /^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+/;

function characterName(character: string): string {
  const code = character.charCodeAt(0);
  return byControl[character] ?? (code < 0x20 ? `ctrl-${String.fromCharCode(code + 0x60)}` : character);
}

function sequenceName(match: RegExpExecArray): string {
  const [, alt, consoleKey] = match;
  if (consoleKey) return `f${consoleKey.charCodeAt(0) - 64}`;
  const final = match[4] ?? match[6] ?? "";
  const [first = "", modifiers = "1", third = ""] = (match[3] ?? match[5] ?? "").split(";");
  const character = final === "u" ? first : first === "27" ? third : "";
  const named = final === "~" ? byNumber[first] : byLetter[final];
  const name = character ? characterName(String.fromCharCode(Number(character))) : (named ?? "unknown");
  if (name === "unknown") return name;
  const held = Number(modifiers) - 1;
  return `${held & 4 ? "ctrl-" : ""}${held & 2 || alt ? "alt-" : ""}${held & 1 ? "shift-" : ""}${name}`;
}

function pasted(text: string): Key {
  return { name: "text", text: text.replace(/\r\n?/g, "\n").replace(/\n$/, "") };
}

function proseKeys(run: string): Key[] {
  // Nobody types on within a few milliseconds of Enter.
  if (/[\r\n][^\r\n]/.test(run)) return [pasted(run)];
  return (run.match(/\r\n|[\r\n\t]|[^\r\n\t]+/g) ?? []).map((part) => {
    const name = byControl[part.charAt(0)];
    return name ? { name } : { name: "text", text: part };
  });
}

export function isInsidePaste(rest: string): boolean {
  return rest.startsWith(pasteStart);
}

/**
 * Reads what a terminal sent. A lone Escape, and an Enter that more of a paste may follow, stay in
 * `rest` until the input is `quiet`.
 */
export function decode(input: string, quiet: boolean): Decoded {
  const keys: Key[] = [];
  let rest = input;
  while (rest) {
    let length = 1;
    const run = prose.exec(rest)?.[0];
    const match = sequence.exec(rest);
    if (isInsidePaste(rest)) {
      const end = rest.indexOf(pasteEnd);
      if (end < 0 && !quiet) break;
      keys.push(pasted(rest.slice(pasteStart.length, end < 0 ? undefined : end)));
      length = end < 0 ? rest.length : end + pasteEnd.length;
    } else if (run) {
      if (!quiet && run.length === rest.length && /[\r\n]|\t./.test(run)) break;
      for (const key of proseKeys(run)) keys.push(key);
      length = run.length;
    } else if (rest.startsWith(`\x1b${pasteStart}`)) {
      keys.push({ name: "escape" });
    } else if (match) {
      keys.push({ name: sequenceName(match) });
      length = match[0].length;
    } else if (!quiet && unfinished.test(rest)) {
      break;
    } else if (rest[0] === "\x1b" && rest.length > 1 && rest[1] !== "\x1b") {
      const character = String.fromCodePoint(rest.codePointAt(1) ?? 0);
      keys.push({ name: `alt-${characterName(character)}` });
      length += character.length;
    } else {
      keys.push({ name: characterName(rest.charAt(0)) });
    }
    rest = rest.slice(length);
  }
  return { keys, rest };
}
