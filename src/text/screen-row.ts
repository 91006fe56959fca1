import { eastAsianWidth } from "get-east-asian-width";

const zeroWidth = /[\p{Mn}\p{Me}\u200b-\u200d]/u;

function widthOf(character: string): number {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x300) return 1;
  return zeroWidth.test(character) ? 0 : eastAsianWidth(code);
}

/** One row of a terminal. It has no right margin, and it remembers the text that it no longer shows. */
export class ScreenRow {
  /** One string for each column. A tab or a wide character is followed by empty strings for its other columns. */
  readonly #cells: string[] = [];
  /** What was overwritten or erased here. */
  hidden = "";

  get width(): number {
    return this.#cells.length;
  }

  get text(): string {
    return this.#cells.join("");
  }

  /** Writes text at a column up to `width`, and returns the column after it. */
  write(start: number, text: string): number {
    let column = start;
    let replaced = "";
    for (const character of text) {
      const width = widthOf(character);
      if (width === 0 && column > 0) this.#cells[this.#startOf(column - 1)] += character;
      else replaced += this.put(column, character, width || 1);
      column += width || (column === 0 ? 1 : 0);
    }
    if (!text.startsWith(replaced)) this.hidden += replaced;
    return column;
  }

  /** Writes one character that is `width` columns wide, and returns the characters that it replaced. */
  put(column: number, character: string, width: number): string {
    const replaced = column < this.width ? this.#blank(column, column + width) : "";
    for (let offset = 0; offset < width; offset++) this.#cells[column + offset] = offset ? "" : character;
    return replaced;
  }

  /** Erases the columns from `start` up to `end`, or to the end of the row. */
  erase(start: number, end = this.width): void {
    if (start >= this.width) return;
    this.hidden += this.#blank(start, end);
    if (end >= this.width) this.#cells.length = start;
  }

  #startOf(column: number): number {
    let start = column;
    while (this.#cells[start] === "") start--;
    return start;
  }

  /** Replaces every character that touches these columns with spaces, and returns those characters. */
  #blank(start: number, end: number): string {
    let removed = "";
    for (let at = this.#startOf(start); at < this.width && (at < end || this.#cells[at] === ""); at++) {
      removed += this.#cells[at];
      this.#cells[at] = " ";
    }
    return removed;
  }
}
