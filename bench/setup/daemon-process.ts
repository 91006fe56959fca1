import { randomBytes } from "node:crypto";
import { chmodSync, constants, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { GuestProcess } from "../../lab/process.js";
import type { Transport } from "../../src/protocol/api/results.js";
import { formatHostPort, type HostPort } from "../../src/text/host-port.js";
import type { Machine } from "./machine.js";

const clusterKey = randomBytes(32).toString("base64");
let made = 0;

/** The real rdma-chatd, with a cluster key unless it is `insecure`, and otherwise its defaults. */
export class DaemonProcess {
  readonly name = `bench${++made}`;
  readonly socket: string;
  readonly #folder: string;
  #port = 0;
  #process: GuestProcess | undefined;

  constructor(
    private readonly machine: Machine,
    private readonly transport: Transport = "tcp",
    private readonly options: { insecure?: true } = {},
  ) {
    this.#folder = machine.newFolder();
    this.socket = join(this.#folder, "state/daemon.sock");
  }

  get pid(): number {
    return this.#process?.pid ?? 0;
  }

  get address(): HostPort {
    return { host: this.machine.guest.address, port: this.#port };
  }

  get linkDrops(): number {
    const { stdout = "", stderr = "" } = this.#process ?? {};
    return (stdout + stderr).split('"event":"link-down"').length - 1;
  }

  /** Resolves once its socket answers, and its link to `peer` is up. */
  async start(peer?: DaemonProcess): Promise<this> {
    const { machine } = this;
    this.#port ||= await machine.newPort();
    const flags = {
      name: this.name,
      config: join(this.#folder, "config.toml"),
      "state-dir": join(this.#folder, "state"),
      transport: this.transport,
      listen: formatHostPort(this.address),
      ...(peer && { peer: formatHostPort(peer.address) }),
    };
    const argv = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, value]);
    argv.push(
      ...(this.options.insecure ? ["--insecure"] : ["--key-file", join(this.#folder, "cluster.key")]),
    );
    const files = { "config.toml": "", "cluster.key": clusterKey };
    this.#process = await machine.start(["bin/rdma-chatd.js", ...argv], this.#folder, files);
    await this.#process.waitFor('"event":"ready"');
    if (peer) await this.#process.waitFor('"event":"link-up"');
    return this;
  }

  /** Lets other users reach its socket. The daemon must be on this machine. */
  openToAllUsers(): this {
    for (const folder of [this.#folder, dirname(this.#folder)]) chmodSync(folder, 0o711);
    for (let folder = resolve(this.#folder); folder !== "/"; folder = dirname(folder)) {
      if ((statSync(folder).mode & constants.S_IXOTH) === 0)
        throw new Error(`Other users cannot enter ${folder}. Choose another --dir.`);
    }
    return this;
  }

  /** Names a peer in its config file, and has it reload. The daemon must be on this machine. */
  addPeer(peer: DaemonProcess): void {
    writeFileSync(join(this.#folder, "config.toml"), `peer = ["${formatHostPort(peer.address)}"]\n`);
    process.kill(this.pid, "SIGHUP");
  }

  async stop(): Promise<void> {
    await this.#process?.signal("SIGTERM");
    await this.#process?.finished();
    this.#process = undefined;
  }
}
