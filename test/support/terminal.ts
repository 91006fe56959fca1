import { cleanUp } from "./cleanup.js";
import { chatBin, isolatedEnv } from "./program.js";
import { Pty, type PtyOptions } from "./pty.js";
import type { Screen } from "./screen.js";
import { until } from "./until.js";

/** What xterm sends. */
export const keys = {
  enter: "\r",
  tab: "\t",
  escape: "\x1b",
  backspace: "\x7f",
  delete: "\x1b[3~",
  up: "\x1b[A",
  down: "\x1b[B",
  right: "\x1b[C",
  left: "\x1b[D",
  home: "\x1b[H",
  end: "\x1b[F",
  pageUp: "\x1b[5~",
  pageDown: "\x1b[6~",
  altUp: "\x1b[1;3A",
  shiftUp: "\x1b[1;2A",
  shiftDown: "\x1b[1;2B",
  altHome: "\x1b[1;3H",
  altEnd: "\x1b[1;3F",
  f1: "\x1bOP",
  f2: "\x1bOQ",
  f3: "\x1bOR",
  f4: "\x1bOS",
  focus: "\x1b[I",
  blur: "\x1b[O",
  ctrl: (letter: string) => String.fromCharCode(letter.charCodeAt(0) & 0x1f),
  alt: (key: string) => `\x1b${key}`,
  paste: (text: string) => `\x1b[200~${text}\x1b[201~`,
};

type Sight = string | RegExp | ((screen: Screen) => unknown);

function isOn(screen: Screen, sight: Sight): boolean {
  if (typeof sight === "function") return Boolean(sight(screen));
  return typeof sight === "string" ? screen.text.includes(sight) : sight.test(screen.text);
}

/** Waits until the screen shows it. A failure prints the screen. */
export async function seeOn(screen: Screen, sight: Sight, timeoutMs?: number): Promise<void> {
  await until(() => isOn(screen, sight), "the screen", timeoutMs).catch(() => {
    throw new Error(`Never saw ${sight} on:\n${screen.text}`);
  });
}

/** A program in a terminal that closes with the test. */
export class Terminal extends Pty {
  /** All that the program has written. */
  output = "";

  constructor(command: string[], options: PtyOptions = {}) {
    const plain = {
      TERM: "xterm-256color",
      COLORTERM: undefined,
      NO_COLOR: undefined,
      TMUX: undefined,
      STY: undefined,
      TZ: "UTC",
    };
    super(command, { ...options, env: { ...isolatedEnv, ...plain, ...options.env } });
    this.onOutput = (text) => {
      this.output += text;
    };
    cleanUp(() => this.hangUp());
  }

  async see(...sights: Sight[]): Promise<void> {
    for (const sight of sights)
      await seeOn(this.screen, sight, Number(process.env.RDMA_CHAT_TEST_PATIENCE_MS) || undefined);
  }

  seeNo(sight: Sight): Promise<void> {
    return this.see(
      Object.assign((screen: Screen) => !isOn(screen, sight), { toString: () => `the end of ${sight}` }),
    );
  }

  /** The last row of the input, without the prompt. */
  get input(): string {
    return this.screen.lines.at(-1)?.replace(/^(\S*>| *·) ?/, "") ?? "";
  }

  seeInput(text: string): Promise<void> {
    return this.see(Object.assign(() => this.input === text, { toString: () => `the input "${text}"` }));
  }

  /** Types a line and presses Enter, and waits until the UI has taken it. */
  async enter(line: string): Promise<void> {
    this.write(line);
    await this.see(() => this.input.endsWith(line.slice(-8)));
    this.write(keys.enter);
    await this.see(() => !this.input.endsWith(line.slice(-8)));
  }
}

/** Starts the UI against a daemon, and waits until it has drawn its first screen. */
export async function openUi(
  { socket }: { socket: string },
  { args = [], bin = chatBin, ...options }: PtyOptions & { args?: string[]; bin?: string } = {},
): Promise<Terminal> {
  const env = { RDMA_CHAT_SOCKET: socket, ...options.env };
  const terminal = new Terminal([process.execPath, bin, ...args], { ...options, env });
  await terminal.see(
    (screen) => screen.buffer.type === "alternate" && /^\S*>/.test(screen.lines.at(-1) ?? ""),
  );
  return terminal;
}
