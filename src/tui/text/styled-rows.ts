import { codeSpans, type Range } from "./code.js";
import { type Span, span, type Tone } from "./spans.js";
import { wrap } from "./wrap.js";

/** Returns a function that says whether an index is in a range, and up to where that holds. Indexes must not fall. */
function follower(ranges: Iterable<Range>): (at: number) => { inside: boolean; until: number } {
  const rest = ranges[Symbol.iterator]();
  let range: Range | undefined = rest.next().value;
  return (at) => {
    while (range && range.end <= at) range = rest.next().value;
    if (!range) return { inside: false, until: Number.POSITIVE_INFINITY };
    return range.start <= at ? { inside: true, until: range.end } : { inside: false, until: range.start };
  };
}

function* matchesOf(text: string, pattern: RegExp | undefined): Generator<Range> {
  if (!pattern) return;
  for (const { index, 0: found } of text.matchAll(new RegExp(pattern, `${pattern.flags}g`)))
    yield { start: index, end: index + found.length };
}

/** With its spaces replaced, a code span is one word, so a row neither ends inside it nor drops any of them. */
function withCodeUnbroken(text: string, code: Range[]): string {
  let [result, at] = ["", 0];
  for (const { start, end } of code) {
    result += text.slice(at, start) + text.slice(start, end).replaceAll(" ", "_");
    at = end;
  }
  return result + text.slice(at);
}

/**
 * Wraps a line, marks its code, and makes what `pattern` finds stand out. The pattern sees the whole line, because a row
 * can end in the middle of a match, or just before what rules one out.
 */
export function* styledRows(
  line: string,
  tone: Tone,
  {
    columns,
    firstColumns = columns,
    pattern,
  }: { columns: number; firstColumns?: number; pattern?: RegExp | undefined },
): Generator<Span[]> {
  const { text, code } = codeSpans(line);
  const unbroken = withCodeUnbroken(text, code);
  const [inCode, inMatch] = [follower(code), follower(matchesOf(text, pattern))];
  let at = 0;
  for (const row of wrap(unbroken, columns, { firstColumns })) {
    const end = at + row.length;
    const spans: Span[] = [];
    while (at < end) {
      const [asCode, asMatch] = [inCode(at), inMatch(at)];
      const until = Math.min(end, asCode.until, asMatch.until);
      spans.push(span(text.slice(at, until), asMatch.inside ? "strong" : asCode.inside ? "code" : tone));
      at = until;
    }
    yield spans;
    // `wrap` drops the space at which it breaks.
    if (unbroken[at] === " ") at++;
  }
}
