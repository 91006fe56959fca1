import { type ChildProcessWithoutNullStreams, execFileSync, spawn, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { cleanUp } from "./cleanup.js";
import { until } from "./until.js";

export const chatBin = fileURLToPath(new URL("../../bin/rdma-chat.js", import.meta.url));
export const daemonBin = fileURLToPath(new URL("../../bin/rdma-chatd.js", import.meta.url));

/** Only root can act as somebody else. Every Linux has the users "nobody", "daemon" and "bin". */
export const canSwitchUser = process.getuid?.() === 0;

export interface ProgramOptions {
  /** Written to stdin, which is then closed. */
  input?: string | Buffer;
  /** Added to the environment; undefined removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** A login name or a uid. */
  user?: string | number;
}

export interface Outcome {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** Nothing that a test starts may find the machine's own settings, daemon or service manager. */
export const isolatedEnv: NodeJS.ProcessEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) =>
        !/^(NOTIFY_SOCKET|JOURNAL_STREAM|WATCHDOG_.*|.*_DIRECTORY|NATS_.*|RDMA_CHAT_(SERVER|TOKEN))$/.test(
          name,
        ),
    ),
  ),
  RDMA_CHAT_CONFIG_DIR: "/nonexistent/rdma-chat",
  RDMA_CHAT_SOCKET: "/nonexistent/rdma-chat/daemon.sock",
};

/** For tests of what a process holds on to. Node 24 would otherwise let about 100 MiB of garbage pile up under load. */
export const littleGarbage: NodeJS.ProcessEnv = { NODE_OPTIONS: "--max-semi-space-size=2" };

export function uidOf(user: string | number): number {
  return typeof user === "number" ? user : Number(execFileSync("id", ["-u", user], { encoding: "utf8" }));
}

/** Where Node or the checkout lies in root's home, the user also gets the right to read, and no other. */
function asUser(user: string | number, command: string): string[] {
  const uid = uidOf(user);
  const ids = [`--reuid=${uid}`, `--regid=${uid}`, "--clear-groups"];
  const readable = () =>
    spawnSync("sh", ["-c", 'test -x "$0" -a -r "$1"', command, daemonBin], { uid, gid: uid }).status === 0;
  if (command !== process.execPath || readable()) return ids;
  return [...ids, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"];
}

/** A child process with its output so far. It is killed when the test ends. */
export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<Outcome>;
  stdout = "";
  stderr = "";
  running = true;

  constructor(command: string, args: string[], { input, env, cwd, user }: ProgramOptions = {}) {
    const options = { cwd, env: { ...isolatedEnv, ...env } };
    this.child =
      user === undefined
        ? spawn(command, args, options)
        : spawn("setpriv", [...asUser(user, command), command, ...args], options);
    for (const stream of ["stdout", "stderr"] as const) {
      this.child[stream].setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
      });
    }
    this.child.on("error", (error) => {
      this.stderr += error.message;
    });
    // A program may end without reading its input.
    this.child.stdin.on("error", () => {});
    if (input !== undefined) this.child.stdin.end(input);
    this.exited = new Promise((resolve) =>
      this.child.on("close", (status, signal) => {
        this.running = false;
        resolve({ status, signal, stdout: this.stdout, stderr: this.stderr });
      }),
    );
    cleanUp(() => this.kill());
  }

  get pid(): number {
    return this.child.pid as number;
  }

  /** The complete lines of stdout, parsed. */
  get json() {
    return this.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  signal(name: NodeJS.Signals): void {
    this.child.kill(name);
  }

  kill(): Promise<Outcome> {
    this.signal("SIGKILL");
    // Its own children may hold the pipes open.
    for (const stream of this.child.stdio) stream?.destroy();
    return this.exited;
  }

  /** Waits for stdout or stderr to match, and fails at once if the program ends first. */
  async waitFor(pattern: RegExp): Promise<RegExpExecArray> {
    const find = () => pattern.exec(this.stdout) ?? pattern.exec(this.stderr);
    await until(() => find() || !this.running).catch(() => {});
    const found = find();
    if (found) return found;
    throw new Error(`No ${pattern} in:\n${this.stdout.slice(-4000)}\n${this.stderr.slice(-4000)}`);
  }
}

export function spawnChat(args: string[], options?: ProgramOptions): Program {
  return new Program(process.execPath, [chatBin, ...args], options);
}

export function spawnDaemon(args: string[], options?: ProgramOptions): Program {
  return new Program(process.execPath, [daemonBin, ...args], options);
}
