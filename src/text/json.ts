import { limits } from "../limits.js";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that JSON escapes
const needsEscape = /["\\\x00-\x1f\ud800-\udfff]/;

/** Returns the same as JSON.stringify, but avoids its fixed cost when there is nothing to escape. */
export function jsonString(text: string): string {
  return needsEscape.test(text) ? JSON.stringify(text) : `"${text}"`;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** Checks JSON text against the nesting limit before it is parsed, so that a deep value is never built. */
export function nestsTooDeep(json: string): boolean {
  // Most texts have too few brackets to need a closer look.
  if (countUpToLimit(json, "{") + countUpToLimit(json, "[") <= limits.jsonDepth) return false;
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) index = endOfString(json, index);
    else if (code === CLOSE_BRACKET || code === CLOSE_BRACE) depth--;
    else if ((code === OPEN_BRACKET || code === OPEN_BRACE) && ++depth > limits.jsonDepth) return true;
  }
  return false;
}

function countUpToLimit(json: string, bracket: string): number {
  let count = 0;
  let index = json.indexOf(bracket);
  while (index >= 0 && count <= limits.jsonDepth) {
    count++;
    index = json.indexOf(bracket, index + 1);
  }
  return count;
}

function endOfString(json: string, start: number): number {
  for (let index = json.indexOf('"', start + 1); index >= 0; index = json.indexOf('"', index + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(index - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return index;
  }
  return json.length;
}
