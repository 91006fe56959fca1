import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { readlinkSync } from "node:fs";
import { quote } from "../../lab/shell.js";
import { Screen } from "./screen.js";

export interface PtyOptions {
  columns?: number;
  rows?: number;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

/** A program in a pseudo-terminal, by way of script(1), with an emulator at the other end. */
export class Pty {
  readonly screen: Screen;
  readonly exited: Promise<number | null>;
  /** Called with each piece of output, once the screen shows it. */
  onOutput: (text: string) => void = () => {};
  readonly #script: ChildProcessWithoutNullStreams;

  constructor(command: string[], { columns = 80, rows = 24, env, cwd }: PtyOptions = {}) {
    this.screen = new Screen(columns, rows);
    const line = `stty cols ${columns} rows ${rows}; exec ${command.map(quote).join(" ")}`;
    this.#script = spawn("script", ["--quiet", "--return", "--flush", "--command", line, "/dev/null"], {
      cwd,
      env: { TERM: "xterm-256color", ...env, SHELL: "/bin/sh" },
    });
    const { emulator } = this.screen;
    this.#script.stdout
      .setEncoding("utf8")
      .on("data", (text) => this.screen.write(text, (shown) => this.onOutput(shown)));
    this.#script.stdin.on("error", () => {});
    this.exited = new Promise((resolve, reject) =>
      this.#script.on("error", reject).on("close", (status) => emulator.write("", () => resolve(status))),
    );
  }

  /** Of the program itself. */
  get pid(): number {
    return Number(
      execFileSync("ps", ["-o", "pid=", "--ppid", String(this.#script.pid)], { encoding: "utf8" }),
    );
  }

  write(text: string): void {
    this.#script.stdin.write(text);
  }

  /** Resolves as soon as output makes the condition true, which a benchmark can time. It replaces `onOutput`. */
  shown(isThere: () => boolean, onOutput = (_text: string) => {}): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(
        () => reject(new Error(`The screen stopped at:\n${this.screen.text}`)),
        120_000,
      );
      this.onOutput = (text) => {
        onOutput(text);
        if (!isThere()) return;
        clearTimeout(timer);
        resolve();
      };
      this.onOutput("");
    });
  }

  stty(...args: string[]): string {
    return execFileSync("stty", ["-F", readlinkSync(`/proc/${this.pid}/fd/0`), ...args], {
      encoding: "utf8",
    });
  }

  resize(columns: number, rows: number): void {
    this.screen.emulator.resize(columns, rows);
    this.stty("cols", String(columns), "rows", String(rows));
  }

  /** Takes the terminal away, as closing its window does. */
  hangUp(): Promise<unknown> {
    this.#script.kill("SIGKILL");
    return this.exited;
  }
}
