// Finds the code in a message: spans between backticks, and blocks between fences.

/** The part of a line from `start` up to `end`. */
export interface Range {
  start: number;
  end: number;
}

const fence = /^ {0,3}(`{3,})([^`]*)$/;
/** A span has no space just inside only one of its ends. That rules out the quotes of GNU tools, as in `a' and `b'. */
const codeSpan = /(?<!`)(`{1,3})(?!`)(\S(?:.{0,498}?\S)??| .{1,498}? )(?<!`)\1(?!`)/g;

/** Returns each block as the indexes of its two fences. A fence that is never closed is ordinary text. */
export function fencedBlocks(lines: readonly string[]): Range[] {
  const blocks: Range[] = [];
  let open: { start: number; length: number } | undefined;
  for (const [index, line] of lines.entries()) {
    const [, marks, language = ""] = (line.includes("```") && fence.exec(line)) || [];
    if (!marks) continue;
    // Only one word may follow an opening fence, because it is not shown.
    if (!open)
      open =
        /^\s*\S*\s*$/.test(language.slice(0, 64)) && language.length < 64
          ? { start: index, length: marks.length }
          : undefined;
    else if (marks.length >= open.length && language.trim() === "") {
      if (index > open.start + 1) blocks.push({ start: open.start, end: index });
      open = undefined;
    }
  }
  return blocks;
}

/** Takes the backticks out of a line, and says where the code between them now is. */
export function codeSpans(line: string): { text: string; code: Range[] } {
  const code: Range[] = [];
  if (!line.includes("`")) return { text: line, code };
  let removed = 0;
  const text = line.replace(codeSpan, (whole, _, inside: string, at: number) => {
    code.push({ start: at - removed, end: at - removed + inside.length });
    removed += whole.length - inside.length;
    return inside;
  });
  return { text, code };
}
