import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { GuestProcess } from "../../lab/process.js";
import type { Transport } from "../../src/protocol/api/results.js";
import { formatHostPort } from "../../src/text/host-port.js";
import type { Machine } from "./machine.js";

const clusterKey = randomBytes(32).toString("base64");
let made = 0;

/** The real rdma-chatd, with a cluster key and otherwise its defaults. */
export class DaemonProcess {
  readonly name = `bench${++made}`;
  readonly socket: string;
  readonly #folder: string;
  #address = "";
  #process: GuestProcess | undefined;

  constructor(
    private readonly machine: Machine,
    private readonly transport: Transport = "tcp",
  ) {
    this.#folder = machine.newFolder();
    this.socket = join(this.#folder, "state/daemon.sock");
  }

  get pid(): number {
    return this.#process?.pid ?? 0;
  }

  /** Resolves once its socket answers, and its link to `peer` is up. */
  async start(peer?: DaemonProcess): Promise<this> {
    const { machine } = this;
    this.#address ||= formatHostPort({ host: machine.guest.address, port: await machine.newPort() });
    const flags = {
      name: this.name,
      config: join(this.#folder, "config.toml"),
      "key-file": join(this.#folder, "cluster.key"),
      "state-dir": join(this.#folder, "state"),
      transport: this.transport,
      listen: this.#address,
      ...(peer && { peer: peer.#address }),
    };
    const argv = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, value]);
    const files = { "config.toml": "", "cluster.key": clusterKey };
    this.#process = await machine.start(["bin/rdma-chatd.js", ...argv], this.#folder, files);
    await this.#process.waitFor('"event":"ready"');
    if (peer) await this.#process.waitFor('"event":"link-up"');
    return this;
  }

  async stop(): Promise<void> {
    await this.#process?.signal("SIGTERM");
    await this.#process?.finished();
    this.#process = undefined;
  }
}
