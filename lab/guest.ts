import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Provider } from "./image.js";
import { checkout, searchPath } from "./paths.js";
import { GuestProcess, type Outcome } from "./process.js";
import { quote } from "./shell.js";
import { forwardSocket } from "./socket-forward.js";

export interface GuestPlan {
  name: string;
  /** The guest's address on its RDMA interface. */
  address: string;
  address6: string;
  /** The guest's address on an interface without RDMA. */
  plainAddress: string;
  /** The first of 100 ports that are this guest's own, also where guests share one adapter. */
  port: number;
  netdev: string;
  device: string;
  /** The command line that runs a script on the guest, or null if the guest is this machine. */
  ssh: string[] | null;
  /** For a program that opens its own SSH connection to an emulated guest: root's key, and the port on 127.0.0.1. */
  login?: { keyFile: string; port: number };
}

export interface CommandOptions {
  /** Emulated guests have `alice` and `bob`. The default there is root. */
  user?: string;
  env?: Record<string, string>;
}
export interface ForwardOptions extends Pick<CommandOptions, "user"> {
  /** How long a connection waits for the guest's socket. Each new try by a client would start processes on the guest. */
  waitSeconds?: number;
}
export interface ExecOptions extends CommandOptions {
  input?: string | Uint8Array;
  timeoutMs?: number;
}
export interface SpawnOptions extends CommandOptions {
  tty?: boolean | { columns: number; rows: number };
}

/** Dropbear refuses a command of over 9,000 bytes. */
const MAX_INLINE_SCRIPT_BYTES = 8000;

/** Commands carry a scope's id in their environment, so that their descendants can be found. */
interface Scope {
  id: string;
  used: boolean;
  undo: string[];
  forwards: (() => void)[];
}
const newScope = (): Scope => ({ id: randomUUID(), used: false, undo: [], forwards: [] });

const asUser = (user?: string): string =>
  user ? `setpriv --reuid ${user} --regid ${user} --init-groups` : "";

/** One node of the lab. Commands are bash, and start in the checkout. */
export class Guest {
  readonly name: string;
  readonly address: string;
  readonly address6: string;
  readonly plainAddress: string;
  readonly port: number;
  readonly netdev: string;
  device: string;
  readonly #ssh: string[] | null;
  readonly #shared: string;
  readonly #outerScopes: Scope[] = [];
  #scope = newScope();

  constructor(plan: GuestPlan, shared: string) {
    this.name = plan.name;
    this.address = plan.address;
    this.address6 = plan.address6;
    this.plainAddress = plan.plainAddress;
    this.port = plan.port;
    this.netdev = plan.netdev;
    this.device = plan.device;
    this.#ssh = plan.ssh;
    this.#shared = shared;
  }

  /** Returns the command line that runs `script` on the guest, for a caller that wires up stdio itself. */
  commandLine(script: string, tty: boolean): string[] {
    let whole = `export PATH=${quote(searchPath)} LANG=C.UTF-8; cd ${quote(checkout)}; ${script}`;
    if (Buffer.byteLength(whole) > MAX_INLINE_SCRIPT_BYTES) {
      const file = join(this.#shared, `.script-${randomUUID()}`);
      writeFileSync(file, whole);
      whole = `source ${quote(file)}`;
    }
    if (this.#ssh) return [...this.#ssh, tty ? "-tt" : "-T", "--", whole];
    return tty ? ["script", "-qefc", `exec bash -c ${quote(whole)}`, "/dev/null"] : ["bash", "-c", whole];
  }

  #start(command: string, { user, env, tty }: SpawnOptions): GuestProcess {
    this.#scope.used = true;
    const { columns, rows } = typeof tty === "object" ? tty : { columns: 100, rows: 30 };
    const variables = Object.entries({
      RDMA_LAB_SCOPE: this.#scope.id,
      ...(tty && { TERM: "xterm-256color" }),
      ...env,
    });
    const script = [
      // Having no terminal of its own, our SSH client asks for one with every mode off.
      tty ? `stty sane iutf8 cs8 38400 cols ${columns} rows ${rows}` : ":",
      user ? `export HOME=~${user} USER=${user} LOGNAME=${user}` : ":",
      // This shell stays to turn a death by signal into an exit status, which SSH would not do.
      "exec 3>&2 2>/dev/null",
      "trap : INT QUIT",
      `(echo $BASHPID || exit; export ${variables.map(([name, value]) => quote(`${name}=${value}`)).join(" ")}`,
      `exec ${asUser(user)} bash --norc -c ${quote(command)} 2>&3 3>&-)`,
      "exit $?",
    ].join("; ");
    const label = `${this.name}: ${command.slice(0, 300)}`;
    return new GuestProcess(label, this.commandLine(script, Boolean(tty)), (other) => this.run(other));
  }

  /** Starts a long-lived command. */
  async spawn(command: string, options: SpawnOptions = {}): Promise<GuestProcess> {
    const child = this.#start(command, options);
    await child.started();
    return child;
  }

  /** Runs a command to its end. */
  exec(command: string, options: ExecOptions = {}): Promise<Outcome> {
    const child = this.#start(command, options);
    child.end(options.input);
    return child.finished(options.timeoutMs);
  }

  /** Runs a command that has to succeed, and returns its stdout. */
  async run(command: string, options: ExecOptions = {}): Promise<string> {
    const { status, stdout, stderr } = await this.exec(command, options);
    if (status !== 0) throw new Error(`${this.name}: ${command}: exit ${status}\n${stdout}${stderr}`);
    return stdout;
  }

  /** Makes a folder on the guest that all its users can write. It is removed when the scope closes. */
  async tempDir(): Promise<string> {
    const path = `/tmp/lab-${randomUUID().slice(0, 8)}`;
    this.undoLater(`rm -rf ${path}`);
    await this.run(`mkdir -m 1777 ${path}`);
    return path;
  }

  /** Makes a unix socket on the host that connects to `path` on the guest as `user`, until the scope closes. */
  async forwardSocket(path: string, { user, waitSeconds = 0 }: ForwardOptions = {}): Promise<string> {
    const local = join(dirname(this.#shared), `${randomUUID().slice(0, 8)}.sock`);
    const retry = waitSeconds > 0 ? `,retry=${waitSeconds},interval=1` : "";
    const script = `echo; exec ${asUser(user)} socat - ${quote(`UNIX-CONNECT:${path}${retry}`)}`;
    this.#scope.forwards.push(await forwardSocket(local, this.commandLine(script, false)));
    return local;
  }

  /** Has `command` run when the scope closes, after its processes are gone. The newest runs first. */
  undoLater(command: string): void {
    this.#scope.undo.unshift(command);
  }

  openScope(): void {
    this.#outerScopes.push(this.#scope);
    this.#scope = newScope();
  }

  /** Kills what was started since `openScope`, and undoes the faults. */
  async closeScope(): Promise<void> {
    const { id, used, undo, forwards } = this.#scope;
    for (const close of forwards) close();
    this.#scope = this.#outerScopes.pop() ?? newScope();
    if (!used && undo.length === 0) return;
    // A dying process drops its environment before its sockets, so wait until it is a zombie or gone.
    const killAll = `while pids=$(grep -lszFx RDMA_LAB_SCOPE=${id} /proc/[0-9]*/environ | cut -d/ -f3); [ "$pids" ]; do
      kill -9 $pids 2>/dev/null
      for pid in $pids; do while grep -qsE '^State:.[^Z]|^Threads:.([2-9]|..)' /proc/$pid/status; do sleep 0.05; done; done
    done`;
    await this.run(
      [killAll, "failed=0", ...undo.map((step) => `(${step}\n) || failed=1`), "exit $failed"].join("\n"),
    );
  }

  async #fault(command: string, undo?: string): Promise<void> {
    if (!this.#ssh) throw new Error("faults need emulated guests: unset RDMA_LAB_ADDRESS");
    if (undo) this.undoLater(undo);
    await this.run(command);
  }

  get #addDeviceCommand(): string {
    return `/run/lab/device.sh add ${this.device.slice(0, -1)}`;
  }

  /** Use the lab's `setProvider`, which fetches the module first. */
  async switchDevice(provider: Provider): Promise<void> {
    this.device = `${provider}0`;
    await this.addDevice();
  }

  removeDevice(): Promise<void> {
    return this.#fault("/run/lab/device.sh remove", this.#addDeviceCommand);
  }

  addDevice(): Promise<void> {
    return this.#fault(this.#addDeviceCommand);
  }

  /** Drops that share of the packets that this guest sends on the fabric. */
  setLoss(percent: number): Promise<void> {
    return this.#fault(
      `tc qdisc replace dev eth0 root netem limit 100000 loss ${percent}%`,
      "tc qdisc del dev eth0 root 2>/dev/null || true",
    );
  }

  /** Drops every packet but leaves the interface up, so that only a heartbeat can notice. */
  cutCable(): Promise<void> {
    return this.setLoss(100);
  }

  restoreCable(): Promise<void> {
    return this.#fault("tc qdisc del dev eth0 root");
  }

  setMtu(bytes: number): Promise<void> {
    // Below 1,280 bytes the kernel takes the IPv6 address away.
    const undo = `ip link set eth0 mtu 1500 && ip address replace ${this.address6}/64 dev eth0 nodad`;
    return this.#fault(`ip link set eth0 mtu ${bytes}`, undo);
  }
}
