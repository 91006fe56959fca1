// biome-ignore-all lint/suspicious/noControlCharactersInRegex: acting on control characters is this file's job

// The part of a terminal that job output uses. A library parses the escape sequences. A full emulator does not
// fit, because it wraps lines, writes asynchronously, and cannot say what was overwritten.
import { type CONTROL_CODE, parser, tokenizer } from "@ansi-tools/parser";
import { ScreenRow } from "./screen-row.js";

/** The cursor can always go back this many rows. Older rows are kept only as strings. */
export const screenHeight = 256;
/** The cursor stops here when it is moved beyond the end of a row's text. */
const rightMargin = 256;
const tabWidth = 8;

/** The commands that change only colours, modes or character sets, or that ask the terminal a question. */
const withoutEffect: Partial<Record<CONTROL_CODE["type"], string[]>> = {
  CSI: ["m", "h", "l", "c", "n", "r", "t", " q", "!p"],
  DEC: ["h", "l"],
  PRIVATE: [">m"],
  ESC: ["(", ")", "=", ">"],
};
/** The operating system commands for titles, the current folder, links, progress and prompt marks. */
const annotations = ["0", "1", "2", "7", "8", "9", "133"];

export type FormatRow = (row: ScreenRow) => string;

export class Screen {
  readonly #format: FormatRow;
  readonly #scrolledOff: string[] = [];
  #current = new ScreenRow();
  readonly #rows = [this.#current];
  #row = 0;
  #column = 0;
  #saved = { row: 0, column: 0 };
  /** How many more columns tabs and sequences may fill. This keeps the cost in proportion to the output's length. */
  #spareColumns: number;

  /** Draws the output. Whatever it does not understand is drawn as text, so `format` has to escape controls. */
  constructor(output: string, format: FormatRow) {
    this.#format = format;
    this.#spareColumns = output.length + 16 * rightMargin;
    for (const code of parser(tokenizer(output))) {
      if (code.type === "TEXT" || !this.#execute(code)) this.#print(code.raw);
    }
  }

  get lines(): string[] {
    return this.#scrolledOff.concat(this.#rows.map(this.#format));
  }

  get rowsBelowCursor(): number {
    return this.#rows.length - 1 - this.#row;
  }

  #print(text: string): void {
    for (const [piece] of text.matchAll(/[^\n\r\x08\t\x0e\x0f]+|./gs)) {
      if (piece === "\n") this.#newLine();
      else if (piece === "\r") this.#moveTo(this.#row, 0);
      else if (piece === "\b") this.#moveTo(this.#row, this.#column - 1);
      else if (piece === "\t") this.#tab();
      // These two switch between character sets. `tput sgr0` prints one of them under screen and tmux.
      else if (piece !== "\x0e" && piece !== "\x0f") this.#write(piece);
    }
  }

  /** Returns false if the sequence is unknown or malformed. */
  #execute({ type, command, params, raw }: CONTROL_CODE): boolean {
    // In UTF-8 text, an eight-bit control is almost always a sign of binary data.
    if (!raw.startsWith("\x1b") || !command) return false;
    if (type === "OSC") {
      if (!annotations.includes(command) || !/^[^\n]*(\x07|\x1b\\)$/.test(raw)) return false;
      this.#current.hidden += ` ${params.join(" ")} `;
      return true;
    }
    if (/[^ -~]/.test(raw.slice(1))) return false;
    if (withoutEffect[type]?.includes(command)) return true;
    const [first = 0, second = 0] = params.slice(0, 2).map((param) => Number(param) || 0);
    if (command === "K" && type === "CSI") return this.#eraseInLine(first);
    if (command === "J" && type === "CSI") return this.#eraseInDisplay(first);
    return this.#moveCursor(`${type} ${command}`, first || 1, second || 1);
  }

  #moveCursor(command: string, count: number, second: number): boolean {
    const [row, column] = [this.#row, this.#column];
    switch (command) {
      case "CSI A":
      case "ESC M":
        return this.#moveTo(row - count, column);
      case "CSI B":
        return this.#moveTo(row + count, column);
      case "CSI C":
        return this.#moveTo(row, column + count);
      case "CSI D":
        return this.#moveTo(row, column - count);
      case "CSI E":
        return this.#moveTo(row + count, 0);
      case "CSI F":
        return this.#moveTo(row - count, 0);
      case "CSI G":
        return this.#moveTo(row, count - 1);
      case "CSI H":
      case "CSI f":
        if (count > this.#rows.length) this.#addRow();
        return this.#moveTo(count - 1, second - 1);
      case "CSI s":
      case "ESC 7":
        this.#saved = { row, column };
        return true;
      case "CSI u":
      case "ESC 8":
        return this.#moveTo(this.#saved.row, this.#saved.column);
      default:
        return false;
    }
  }

  #moveTo(row: number, column: number): true {
    // The space keeps the last word that was overwritten apart from the next one.
    if (this.#current.hidden) this.#current.hidden += " ";
    this.#row = Math.max(0, Math.min(row, this.#rows.length - 1));
    this.#current = this.#rows[this.#row] ?? this.#current;
    this.#column = Math.max(0, Math.min(column, Math.max(this.#current.width, rightMargin)));
    return true;
  }

  #newLine(): void {
    if (this.rowsBelowCursor === 0) this.#addRow();
    this.#moveTo(this.#row + 1, 0);
  }

  #addRow(): void {
    if (this.#rows.push(new ScreenRow()) < 2 * screenHeight) return;
    for (const row of this.#rows.splice(0, screenHeight)) this.#scrolledOff.push(this.#format(row));
    this.#row -= screenHeight;
    this.#saved.row -= screenHeight;
  }

  /** Returns how many of the wanted columns may be filled. One is always allowed. */
  #allowColumns(wanted: number): number {
    const allowed = Math.min(wanted, Math.max(1, this.#spareColumns));
    this.#spareColumns -= allowed;
    return allowed;
  }

  #write(text: string): void {
    const { width } = this.#current;
    const gap = " ".repeat(this.#allowColumns(Math.max(0, this.#column - width)));
    this.#column = this.#current.write(Math.min(this.#column, width), gap + text);
  }

  /** A tab at the end of a row stays a tab. Anywhere else it only moves the cursor. */
  #tab(): void {
    const distance = tabWidth - (this.#column % tabWidth);
    if (this.#column === this.#current.width) {
      this.#current.put(this.#column, "\t", this.#allowColumns(distance));
      this.#column = this.#current.width;
    } else this.#moveTo(this.#row, this.#column + distance);
  }

  #eraseInLine(mode: number): boolean {
    if (mode === 0) this.#current.erase(this.#column);
    else if (mode === 2 || this.#column + 1 >= this.#current.width) this.#current.erase(0);
    else this.#current.erase(0, this.#allowColumns(this.#column + 1));
    return true;
  }

  #eraseInDisplay(mode: number): boolean {
    // Mode 1 erases upwards, which no job does. Mode 3 erases the scrollback, which is kept here.
    if (mode !== 0 && mode !== 2) return mode === 3;
    if (mode === 2) this.#moveTo(0, 0);
    this.#current.erase(this.#column);
    for (const row of this.#rows.splice(this.#row + 1)) this.#current.hidden += ` ${row.hidden} ${row.text}`;
    return true;
  }
}
