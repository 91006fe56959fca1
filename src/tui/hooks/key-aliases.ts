// biome-ignore-all lint/suspicious/noControlCharactersInRegex: a keyboard sends control characters

/** What the keypad's keys stand for in application mode, from `ESC O j` to `ESC O y`. */
const keypad = "*+,-./0123456789";
const sequences = /\x1b(?:O(?<letter>[j-yX])|\[27;(?<modifiers>\d+);(?<code>\d+)~|\[20(?<paste>[01])~)/g;

/** The start of an escape sequence that this input leaves unfinished. */
export function unfinishedSequence(input: string): string {
  return /\x1b(?:O|\[\[?[\d;]*)?$/.exec(input.slice(-16))?.[0] ?? "";
}

function aliasOf({ letter, modifiers, code }: Record<string, string>, followsKeypad: boolean): string {
  // This is how xterm reports keys such as Shift-Enter.
  if (!letter) return `\x1b[${code};${modifiers}u`;
  // Some terminals send End as the keypad's 7. The UI turns application mode off, so End is the likelier.
  if (letter === "w" && !followsKeypad) return "\x1b[F";
  return letter === "X" ? "=" : keypad.charAt(letter.charCodeAt(0) - "j".charCodeAt(0));
}

/**
 * Wraps the terminal's input for Ink, which drops the sequences that it does not know. Each such key is followed
 * by a spelling that Ink does know, so it keeps its place among the others, even if it arrives in two chunks.
 */
export function withKeyAliases(stdin: NodeJS.ReadStream): NodeJS.ReadStream {
  let unfinished = "";
  let inPaste = false;
  let lastWasKeypad = false;
  const read = (size?: number) => {
    const chunk: unknown = stdin.read(size);
    if (typeof chunk !== "string") return chunk;
    const text = unfinished + chunk;
    let [output, copied, keypadEnd] = ["", unfinished.length, lastWasKeypad ? 0 : -1];
    for (const { 0: sequence, index, groups = {} } of text.matchAll(sequences)) {
      if (groups.paste) inPaste = groups.paste === "0";
      if (groups.paste || inPaste) continue;
      const alias = aliasOf(groups, index === keypadEnd);
      const end = index + sequence.length;
      output += text.slice(copied, end) + alias;
      copied = end;
      if (alias.length === 1) keypadEnd = end;
    }
    unfinished = unfinishedSequence(text);
    lastWasKeypad = keypadEnd === text.length - unfinished.length;
    return output + text.slice(copied);
  };
  return new Proxy(stdin, { get: (stream, key) => (key === "read" ? read : Reflect.get(stream, key)) });
}
