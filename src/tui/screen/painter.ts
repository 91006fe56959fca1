import type { State } from "../state/state.js";
import { bodyOf, type Piece, type Prompt, promptOf } from "../view/frame.js";
import { rowDrawer } from "./rows.js";
import type { Theme } from "./theme.js";

// Ink lays out every cell of its window for each frame, which takes 30 ms at 80×24 and 90 ms at 200×50.
// So each row is drawn once, this file keeps the results, and a key waits for one slice at most.

const sliceMs = 4;
/** After drawing for the network's sake, rest this many times as long: a flood must not take a whole core. */
const restFactor = 4;
const shortestRestMs = 40;
const longestRestMs = 250;
const rowsKept = 1000;

const moveTo = (x: number, y: number) => `\x1b[${y + 1};${x + 1}H`;

interface Job {
  state: State;
  lines: Piece[][];
  drawn: string[][];
  spentMs: number;
}

/** Brings the terminal up to date with the state, and writes only what differs. */
export class Painter {
  readonly #write: (text: string) => void;
  readonly #drawRow: ReturnType<typeof rowDrawer>;
  readonly #state: () => State;
  /** Two generations: what no recent frame used is dropped with the older. */
  #rows = new Map<string, string>();
  #olderRows = new Map<string, string>();
  /** For each line on screen, what drew each of its pieces. */
  #screen: string[][] = [];
  #promptTop = -1;
  #cursor = "";
  #job: Job | undefined;
  #wanted: "no" | "soon" | "now" = "no";
  #restUntilMs = 0;
  #cancel: (() => void) | undefined;
  #paused = true;

  constructor(write: (text: string) => void, theme: Theme, state: () => State) {
    this.#write = write;
    this.#drawRow = rowDrawer(theme);
    this.#state = state;
  }

  get busy(): boolean {
    return this.#job !== undefined || this.#wanted !== "no";
  }

  /** Forgets what is on screen, and draws it all. */
  restart(): void {
    this.pause();
    this.#paused = false;
    this.#screen = [];
    this.#promptTop = -1;
    this.#cursor = "";
    this.paintNow();
  }

  pause(): void {
    this.#paused = true;
    this.#cancel?.();
    this.#cancel = undefined;
    this.#job = undefined;
  }

  /** For a key that changed only the prompt. */
  paintPrompt(): void {
    if (this.#paused) return;
    const prompt = promptOf(this.#state());
    if (prompt.top === this.#promptTop) this.#flush(this.#promptText(prompt), prompt);
    else this.paintNow();
  }

  /** For any other key: everything, without a rest. */
  paintNow(): void {
    if (this.#paused) return;
    this.#wanted = "now";
    if (!this.#job) this.#schedule(0);
  }

  paintSoon(): void {
    if (this.#paused || this.#wanted !== "no") return;
    if (!this.busy) this.#schedule(this.#restUntilMs - performance.now());
    this.#wanted = "soon";
  }

  #schedule(delayMs: number): void {
    this.#cancel?.();
    if (delayMs > 0) {
      const timer = setTimeout(() => this.#work(), delayMs);
      this.#cancel = () => clearTimeout(timer);
    } else {
      const immediate = setImmediate(() => this.#work());
      this.#cancel = () => clearImmediate(immediate);
    }
  }

  #work(): void {
    const startMs = performance.now();
    if (!this.#job) {
      const state = this.#state();
      this.#job = { state, lines: bodyOf(state), drawn: [], spentMs: 0 };
      this.#wanted = "no";
    }
    const job = this.#job;
    for (const pieces of job.lines.slice(job.drawn.length)) {
      job.drawn.push(pieces.map((piece) => this.#draw(piece)));
      if (performance.now() - startMs > sliceMs) break;
    }
    job.spentMs += performance.now() - startMs;
    if (job.drawn.length < job.lines.length) this.#schedule(0);
    else this.#finish(job);
  }

  #finish({ state, lines, drawn, spentMs }: Job): void {
    this.#job = undefined;
    const latest = promptOf(this.#state());
    const prompt = latest.top === lines.length ? latest : promptOf(state);
    const body =
      state.view.name === "bare"
        ? this.#flowingText(lines, drawn)
        : lines.map((pieces, y) => this.#lineText(y, pieces, drawn[y] ?? [])).join("");
    this.#flush(body + this.#promptText(prompt), prompt);
    this.#promptTop = prompt.top;
    const restMs = Math.min(longestRestMs, Math.max(shortestRestMs, spentMs * restFactor));
    this.#restUntilMs = performance.now() + restMs;
    if (this.#wanted !== "no") this.#schedule(this.#wanted === "now" ? 0 : restMs);
  }

  #draw({ row, width }: Piece): string {
    // Running text is quicker to draw than to look up.
    if (row.kind === "text") return this.#drawRow(row, width);
    const key = `${width}${JSON.stringify(row)}`;
    let text = this.#rows.get(key);
    if (text !== undefined) return text;
    text = this.#olderRows.get(key) ?? this.#drawRow(row, width);
    if (this.#rows.size >= rowsKept) [this.#olderRows, this.#rows] = [this.#rows, new Map()];
    this.#rows.set(key, text);
    return text;
  }

  #promptText({ top, lines }: Prompt): string {
    const drawn = (pieces: Piece[]) => pieces.map((piece) => this.#draw(piece));
    return lines.map((pieces, index) => this.#lineText(top + index, pieces, drawn(pieces))).join("");
  }

  /**
   * Each piece goes to its own column, and all right of a change is written again. So borders stay
   * put even on a terminal that has other ideas about the width of an emoji.
   */
  #lineText(y: number, pieces: Piece[], drawn: string[]): string {
    const texts = pieces.map(({ x, width }, index) => `${moveTo(x, y)}\x1b[${width}X${drawn[index]}`);
    const before = this.#screen[y] ?? [];
    this.#screen[y] = texts;
    const changed = texts.findIndex((text, index) => text !== before[index]);
    return changed < 0 ? "" : texts.slice(changed).join("");
  }

  /** Lets the terminal wrap long lines itself, so that it copies them as one. */
  #flowingText(lines: Piece[][], drawn: string[][]): string {
    const rows = lines.map(([piece], y) => {
      const text = drawn[y]?.[0] ?? "";
      const runsOn = piece?.row.kind === "text" && piece.row.runsOn;
      return runsOn || y === lines.length - 1 ? text : `${text}\r\n`;
    });
    const text = rows.join("");
    if (this.#screen[0]?.[0] === text) return "";
    this.#screen = [[text]];
    return `${moveTo(0, 0)}\x1b[J\x1b[?7h${text}\x1b[?7l`;
  }

  #flush(text: string, { cursor }: Prompt): void {
    const place = cursor ? `${moveTo(cursor.x, cursor.y)}\x1b[?25h` : "";
    if (!text && place === this.#cursor) return;
    this.#cursor = place;
    // 2026 makes a terminal show the whole change at once.
    this.#write(`\x1b[?2026h\x1b[?25l${text}${place}\x1b[?2026l`);
  }
}
