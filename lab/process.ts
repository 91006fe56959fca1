import { EventEmitter, once } from "node:events";
import { SshSession } from "./ssh-session.js";

export interface Outcome {
  /** The status as a shell reports it, which is 128 + n after signal n. */
  status: number;
  stdout: string;
  stderr: string;
}

export const COMMAND_TIMEOUT_MS = 240_000;

/** A command that runs on a guest. The first line that it prints is its pid, which is taken off. */
export class GuestProcess {
  pid = 0;
  /** All output so far. With a terminal, stderr is part of stdout. */
  stdout = "";
  stderr = "";
  readonly exited: Promise<Outcome>;
  readonly #label: string;
  readonly #session: SshSession;
  readonly #runOnGuest: (command: string) => Promise<unknown>;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #ended = false;

  constructor(label: string, argv: string[], runOnGuest: (command: string) => Promise<unknown>) {
    this.#label = label;
    this.#runOnGuest = runOnGuest;
    this.#session = new SshSession(argv);
    this.#session.stdout.setEncoding("utf8").on("data", (text: string) => this.#takeOutput(text));
    this.#session.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr += text;
      this.#events.emit("change");
    });
    const { status, stdout, stderr } = this.#session;
    this.exited = Promise.all([status, once(stdout, "end"), once(stderr, "end")]).then(([status]) => {
      this.#ended = true;
      this.#events.emit("change");
      return { status, stdout: this.stdout, stderr: this.stderr };
    });
  }

  #takeOutput(text: string): void {
    this.stdout += text;
    if (this.pid !== 0) {
      this.#events.emit("data", text);
    } else if (this.stdout.includes("\n")) {
      this.pid = Number.parseInt(this.stdout, 10);
      this.stdout = this.stdout.slice(this.stdout.indexOf("\n") + 1);
    }
    this.#events.emit("change");
  }

  #until<T>(what: string, timeoutMs: number, look: () => T | null | false): Promise<T> {
    return new Promise((resolve, reject) => {
      const finish = (found: T | null | false, reason: string): void => {
        clearTimeout(timer);
        this.#events.off("change", check);
        const output = `${this.stdout.slice(-4000)}\n${this.stderr.slice(-4000)}`;
        if (found) resolve(found);
        else reject(new Error(`${this.#label}: ${reason} before ${what}\n${output}`));
      };
      const check = (): void => {
        const found = look();
        if (found || this.#ended) finish(found, "ended");
      };
      const timer = setTimeout(() => finish(null, `${timeoutMs} ms passed`), timeoutMs);
      this.#events.on("change", check);
      check();
    });
  }

  async started(): Promise<void> {
    await this.#until("it started", COMMAND_TIMEOUT_MS, () => this.pid > 0);
  }

  async finished(timeoutMs = COMMAND_TIMEOUT_MS): Promise<Outcome> {
    await this.#until("it ended", timeoutMs, () => this.#ended);
    return this.exited;
  }

  /** Resolves once stdout or stderr holds `pattern`. Rejects, with the output, if the command ends first. */
  waitFor(pattern: RegExp | string, timeoutMs = COMMAND_TIMEOUT_MS): Promise<string[]> {
    const find = (text: string): string[] | null | false =>
      typeof pattern === "string" ? text.includes(pattern) && [pattern] : text.match(pattern);
    return this.#until(`it printed ${pattern}`, timeoutMs, () => find(this.stdout) || find(this.stderr));
  }

  /** Calls `listener` with the stdout so far, then with each new piece. */
  onData(listener: (text: string) => void): void {
    if (this.stdout) listener(this.stdout);
    this.#events.on("data", listener);
  }

  write(data: string | Uint8Array): void {
    this.#session.stdin.write(data);
  }

  end(data: string | Uint8Array = ""): void {
    this.#session.stdin.end(data);
  }

  /** Signals the shell that runs the command. A simple command takes its place, as does one after `exec`. */
  async signal(name: NodeJS.Signals): Promise<void> {
    await this.#runOnGuest(`kill -s ${name} ${this.pid}`);
  }

  async resize(columns: number, rows: number): Promise<void> {
    await this.#runOnGuest(`stty -F /proc/${this.pid}/fd/0 cols ${columns} rows ${rows}`);
  }
}
