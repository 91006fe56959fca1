import { randomInt } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Guest } from "../../lab/guest.js";
import type { GuestProcess } from "../../lab/process.js";
import { quote } from "../../lab/shell.js";
import { reservePort } from "../../src/reserve-port.js";

/** Somewhere to run servers: this machine, a lab guest, or a host behind SSH. */
export class Machine {
  #ports = 0;
  #folders = 0;
  #closed = false;
  readonly #starts: Promise<unknown>[] = [];
  readonly #running = new Set<GuestProcess>();

  private constructor(
    readonly guest: Guest,
    private readonly folder: string,
  ) {}

  /** State goes in a new folder under `parent`, until `close`. */
  static async on(guest: Guest, parent: string): Promise<Machine> {
    const folder = (await guest.run(`mktemp -d -p ${quote(parent)} rdma-chat-bench-XXXXXX`)).trim();
    guest.undoLater(`rm -rf ${quote(folder)}`);
    return new Machine(guest, folder);
  }

  newFolder(): string {
    return join(this.folder, String(++this.#folders));
  }

  /** Returns a port that this run has not used. Only on this machine can it be checked and reserved. */
  async newPort(): Promise<number> {
    if (this.guest.address === loopback) return (await reservePort()).port;
    return this.guest.port + ++this.#ports;
  }

  /** Writes `files` into `folder`, and starts a program whose pid is the result's. */
  async start(argv: string[], folder?: string, files: Record<string, string> = {}): Promise<GuestProcess> {
    if (this.#closed) throw new Error("The run is ending.");
    const steps = Object.entries(files).map(([name, text]) => `echo ${quote(text)} >${quote(name)}`);
    const prepare = folder
      ? `(umask 077; mkdir -p ${quote(folder)}; cd ${quote(folder)}; ${steps.join(";")});`
      : "";
    // Node would load every certificate at its start, which costs time and memory that are not ours.
    const started = this.guest.spawn(
      `${prepare} unset NODE_EXTRA_CA_CERTS; exec ${argv.map(quote).join(" ")}`,
    );
    this.#starts.push(started);
    const program = await started;
    this.#running.add(program);
    void program.exited.then(() => this.#running.delete(program));
    return program;
  }

  async describe(): Promise<string> {
    const facts = [
      "$(nproc) x$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2)",
      "Linux $(uname -r)",
      "Node $(node --version)",
      "$(nats-server --version 2>/dev/null | tr -d :)",
      `state on $(df --output=fstype ${quote(this.folder)} | tail -n 1)`,
    ];
    return (await this.guest.run(`echo "${facts.join(", ")}"`)).trim();
  }

  /** Ends every program that was started here, and removes their state. */
  async close(): Promise<void> {
    this.#closed = true;
    // Closing the guest's scope would miss a program that is still starting.
    await Promise.allSettled(this.#starts);
    const running = [...this.#running];
    if (running.length > 0) await this.guest.exec(`kill -s KILL ${running.map(({ pid }) => pid).join(" ")}`);
    await this.guest.closeScope();
    // Each program has a shell around it, which ends a moment later.
    await Promise.all(running.map((program) => program.finished()));
  }
}

const loopback = "127.0.0.1";

/** Without `ssh`, the host is this machine. Another host's ports come from below the range that outgoing connections use. */
export function hostAt(address = loopback, ssh: string[] | null = null): Guest {
  const unknown = { address6: "", plainAddress: "", netdev: "", device: "" };
  return new Guest({ ...unknown, name: address, address, port: randomInt(20_000, 32_000), ssh }, tmpdir());
}
