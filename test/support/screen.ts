import xterm from "@xterm/headless";

/** A terminal emulator, and what a person would see on it. */
export class Screen {
  readonly emulator: InstanceType<typeof xterm.Terminal>;
  bells = 0;
  /** The numbers of the operating-system commands that reached it, such as 52 for the clipboard. */
  readonly commands: number[] = [];
  /** The desktop notifications that it was asked for. */
  readonly notifications: string[] = [];
  title = "";
  cursorShown = true;
  #held = "";

  constructor(columns: number, rows: number) {
    this.emulator = new xterm.Terminal({ cols: columns, rows, allowProposedApi: true });
    this.emulator.onBell(() => this.bells++);
    const { parser } = this.emulator;
    for (const code of [0, 8, 52]) parser.registerOscHandler(code, () => this.commands.push(code) > 0);
    for (const code of [9, 99, 777])
      parser.registerOscHandler(code, (data) => this.notifications.push(`${code};${data}`) > 0);
    this.emulator.onTitleChange((title) => {
      this.title = title;
    });
    for (const final of ["h", "l"]) {
      parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
        if (modes.includes(25)) this.cursorShown = final === "h";
        return false;
      });
    }
  }

  /** Holds a synchronized update back until it is whole, as terminals do, so that nobody reads half a frame. */
  write(output: string, onShown: (text: string) => void = () => {}): void {
    const all = this.#held + output;
    const unfinished = all.indexOf("\x1b[?2026h", all.lastIndexOf("\x1b[?2026l"));
    const end = unfinished < 0 ? all.length : unfinished;
    this.#held = all.slice(end);
    if (end > 0) this.emulator.write(all.slice(0, end), () => onShown(all.slice(0, end)));
  }

  get buffer() {
    return this.emulator.buffer.active;
  }

  line(y: number) {
    return this.buffer.getLine(this.buffer.viewportY + y);
  }

  get lines(): string[] {
    return Array.from(
      { length: this.emulator.rows },
      (_, y) => this.line(y)?.translateToString().trimEnd() ?? "",
    );
  }

  get text(): string {
    return this.lines.join("\n");
  }

  get cursor(): { x: number; y: number } {
    return { x: this.buffer.cursorX, y: this.buffer.cursorY };
  }

  cells(y: number) {
    return Array.from({ length: this.emulator.cols }, (_, x) => this.line(y)?.getCell(x) ?? []).flat();
  }

  /** The first cell of the lowest place where this text stands. */
  cellOf(text: string) {
    const y = this.lines.findLastIndex((line) => line.includes(text));
    const cells = y < 0 ? [] : this.cells(y);
    const from = (x: number) => this.line(y)?.translateToString(false, x) ?? "";
    return cells.find((_, x) => from(x).startsWith(text));
  }
}
