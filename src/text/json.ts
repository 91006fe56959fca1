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
const COMMA = 0x2c;

/** Checks JSON text against the nesting limit before it is parsed, so that a deep value is never built. */
export function nestsTooDeep(json: string): boolean {
  const max = limits.jsonDepth;
  // Most texts have too few brackets to need a closer look.
  if (countUpTo(max, json, "{") + countUpTo(max, json, "[") <= max) return false;
  return someMark(json, (_, depth) => depth > max);
}

/** Checks JSON text against the limit on array items and object members, before it is parsed. */
export function hasTooManyValues(json: string): boolean {
  const max = limits.jsonValues;
  if (json.length <= max) return false;
  if (countUpTo(max, json, ",") + countUpTo(max, json, "{") + countUpTo(max, json, "[") <= max) return false;
  // Each item or member follows a comma or an opening bracket. An empty array or object counts as holding one.
  let values = 0;
  return someMark(json, (index) => !closes(json.charCodeAt(index)) && ++values > max);
}

/** Returns the text of each item of a valid JSON array, or of each member of an object. It must not be empty. */
export function itemsOf(json: string): string[] {
  const items: string[] = [];
  let start = 0;
  someMark(json, (index, depth) => {
    if (depth > 1) return false;
    if (start > 0) items.push(json.slice(start, index));
    start = index + 1;
    return false;
  });
  return items;
}

/** Returns the text of a member's value in a valid JSON object. As in JSON.parse, the last of that name counts. */
export function memberOf(json: string, name: string): string | undefined {
  for (const member of itemsOf(json).reverse()) {
    const nameEnd = endOfString(member, member.indexOf('"')) + 1;
    if (JSON.parse(member.slice(0, nameEnd)) === name)
      return member.slice(member.indexOf(":", nameEnd) + 1).trim();
  }
  return undefined;
}

const closes = (code: number) => code === CLOSE_BRACKET || code === CLOSE_BRACE;

/** Tests each bracket and comma outside strings, until one passes. Those of the outermost value have depth 1. */
function someMark(json: string, test: (index: number, depth: number) => boolean): boolean {
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) index = endOfString(json, index);
    else if (code === OPEN_BRACKET || code === OPEN_BRACE) {
      if (test(index, ++depth)) return true;
    } else if (closes(code)) {
      if (test(index, depth--)) return true;
    } else if (code === COMMA && test(index, depth)) return true;
  }
  return false;
}

/** Stops counting once the count is over `max`. */
function countUpTo(max: number, json: string, mark: string): number {
  let count = 0;
  let index = json.indexOf(mark);
  while (index >= 0 && count <= max) {
    count++;
    index = json.indexOf(mark, index + 1);
  }
  return count;
}

function endOfString(json: string, start: number): number {
  const quote = json.indexOf('"', start + 1);
  if (quote < 0) return json.length;
  if (json.charCodeAt(quote - 1) !== BACKSLASH) return quote;
  // A string may hold millions of escaped quotes, and a search for each would be slower than this loop.
  let index = start + 1;
  for (let code = 0; index < json.length; index += code === BACKSLASH ? 2 : 1) {
    code = json.charCodeAt(index);
    if (code === QUOTE) break;
  }
  return index;
}
