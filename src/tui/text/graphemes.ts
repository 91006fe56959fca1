import stringWidth from "string-width";

const segmenter = new Intl.Segmenter(undefined, { granularity: "grapheme" });
/** Intl.Segmenter takes quadratic time on Node 20, so it only ever sees this much. */
const windowLength = 256;
const plain = /^[ -~]*$/;
const widths = new Map<string, number>();
const maxCachedWidths = 4096;

export function isPlain(text: string): boolean {
  return plain.test(text);
}

const unmeasured = 0;
const joins = -1;
/** For each code point, one more than its width if it never joins a neighbour of the same sort. */
const loneWidths = new Int8Array(0x110000);

/** The width of a character that is a grapheme by itself, or -1. Most are, and they need no segmenter. */
function loneWidth(code: number): number {
  if (loneWidths[code] === unmeasured) {
    const character = String.fromCodePoint(code);
    // Marks join the letter before them, prefixes the one after, and flags and jamo their own kind.
    const isLone = [...segmenter.segment(`a${character}${character}a`)].length === 4;
    loneWidths[code] = isLone ? stringWidth(character) + 1 : joins;
  }
  return Math.max(-1, (loneWidths[code] ?? joins) - 1);
}

/** The index after the grapheme that starts at `index`. */
export function nextBoundary(text: string, index: number): number {
  if (index + 1 >= text.length) return text.length;
  // Nothing below the combining marks joins its neighbour.
  if (text.charCodeAt(index) < 0x300 && text.charCodeAt(index + 1) < 0x300) return index + 1;
  const first = segmenter.segment(text.slice(index, index + windowLength)).containing(0);
  return index + (first?.segment.length ?? 1);
}

/** The start of the grapheme that ends at `index`. */
export function previousBoundary(text: string, index: number): number {
  if (index <= 1) return 0;
  const start = Math.max(0, index - windowLength);
  return start + (segmenter.segment(text.slice(start, index)).containing(index - start - 1)?.index ?? 0);
}

export function graphemeWidth(grapheme: string): number {
  if (grapheme.length === 1 && grapheme >= " " && grapheme <= "~") return 1;
  let width = widths.get(grapheme);
  if (width === undefined) {
    if (widths.size >= maxCachedWidths) widths.clear();
    width = stringWidth(grapheme);
    widths.set(grapheme, width);
  }
  return width;
}

/** The longest run from `start` that fits in so many columns. */
export function fitting(text: string, start: number, columns: number): { end: number; width: number } {
  let end = start;
  let width = 0;
  while (end < text.length) {
    const code = text.codePointAt(end) ?? 0;
    let next = end + (code > 0xffff ? 2 : 1);
    let more = loneWidth(code);
    if (more < 0 || loneWidth(text.codePointAt(next) ?? 0) < 0) {
      next = nextBoundary(text, end);
      more = graphemeWidth(text.slice(end, next));
    }
    if (width + more > columns) break;
    width += more;
    end = next;
  }
  return { end, width };
}

export function widthOf(text: string): number {
  return isPlain(text) ? text.length : fitting(text, 0, Number.POSITIVE_INFINITY).width;
}

/** The text, or as much of it as fits before an ellipsis. */
export function cut(text: string, columns: number): string {
  if (fitting(text, 0, columns).end === text.length) return text;
  return columns < 1 ? "" : `${text.slice(0, fitting(text, 0, columns - 1).end)}…`;
}
