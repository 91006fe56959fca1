import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Client, connect, type Transport } from "../../client/index.js";
import { reservePort } from "../../reserve-port.js";
import { formatHostPort } from "../../text/host-port.js";
import { writeNewKey } from "../shared/key-file.js";
import { sleep } from "../shared/timeouts.js";

const daemonProgram = fileURLToPath(new URL("../../../../bin/rdma-chatd.js", import.meta.url));
const exitWithParentModule = new URL("./exit-with-parent.js", import.meta.url).href;
const pollMs = 50;
/** A daemon in an emulated guest can take this long to start on a busy host. */
const startTimeoutMs = 120_000;
const linkTimeoutMs = 30_000;
/** Leaves room for the rest of a socket's path, which is limited to 107 bytes. */
const maxTempDirBytes = 60;

export interface DemoNode {
  name: string;
  client: Client;
}

/** A daemon that fails to start explains why either in plain text or in its last pino record. */
function lastLogMessage(log: string): string {
  const lines = readFileSync(log, "utf8").trim().split("\n");
  const plain = lines.filter((line) => !line.startsWith("{"));
  return plain.length > 0 ? plain.slice(0, 2).join("\n") : JSON.parse(lines.at(-1) ?? "{}").msg;
}

/** Real daemons in a temporary folder, one for each address, all linked to each other. */
export class DemoCluster {
  readonly #folder = mkdtempSync(
    join(Buffer.byteLength(tmpdir()) > maxTempDirBytes ? "/tmp" : tmpdir(), "rdma-chat-demo-"),
  );
  readonly #daemons: ChildProcess[] = [];
  readonly #clients: Client[] = [];

  /** Resolves once every daemon has a link to every other. */
  async start(transport: Transport, addresses: string[]): Promise<DemoNode[]> {
    process.on("exit", this.#killAndRemove);
    writeNewKey(join(this.#folder, "cluster.key"));
    writeFileSync(join(this.#folder, "config.toml"), "");
    const hostPorts: string[] = [];
    for (const host of addresses) hostPorts.push(formatHostPort({ host, port: (await reservePort()).port }));
    const starts = hostPorts.map((hostPort, index) => {
      const peers = hostPorts.slice(0, index).flatMap((peer) => ["--peer", peer]);
      return this.#startNode(`node${index + 1}`, ["--transport", transport, "--listen", hostPort, ...peers]);
    });
    const nodes = await Promise.all(starts);
    const deadline = performance.now() + linkTimeoutMs;
    for (const { name, client } of nodes) {
      for (;;) {
        const { peers } = await client.call("peers", {});
        if (peers.filter(({ state }) => state === "up").length === nodes.length - 1) break;
        const reason = peers.find(({ error }) => error)?.error ?? "Its peers never connected.";
        if (performance.now() > deadline) throw new Error(`The demo's ${name} has no link. ${reason}`);
        await sleep(pollMs);
      }
    }
    return nodes;
  }

  /** The demo's messages need not be saved, so the daemons are killed without a clean shutdown. */
  async stop(): Promise<void> {
    for (const client of this.#clients) client.close();
    const running = this.#daemons.filter((daemon) => daemon.kill("SIGKILL"));
    await Promise.all(running.map((daemon) => once(daemon, "exit")));
    this.#killAndRemove();
    process.off("exit", this.#killAndRemove);
  }

  readonly #killAndRemove = (): void => {
    for (const daemon of this.#daemons) daemon.kill("SIGKILL");
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 });
  };

  async #startNode(name: string, flags: string[]): Promise<DemoNode> {
    const path = (file: string) => join(this.#folder, file);
    const [socket, log] = [path(`${name}.sock`), path(`${name}.log`)];
    const files = [
      "--config",
      path("config.toml"),
      "--key-file",
      path("cluster.key"),
      "--state-dir",
      path(name),
    ];
    const fd = openSync(log, "w");
    // The daemon is detached so that the terminal's signals reach only the demo.
    const daemon = spawn(
      process.execPath,
      [
        "--import",
        exitWithParentModule,
        daemonProgram,
        "--name",
        name,
        "--socket",
        socket,
        ...files,
        ...flags,
      ],
      {
        detached: true,
        stdio: ["pipe", fd, fd],
        env: { ...process.env, NOTIFY_SOCKET: undefined, RDMA_CHAT_DEMO_FOLDER: this.#folder },
      },
    );
    closeSync(fd);
    this.#daemons.push(daemon);
    await once(daemon, "spawn");
    const deadline = performance.now() + startTimeoutMs;
    while (daemon.exitCode === null && daemon.signalCode === null && performance.now() < deadline) {
      const client = await connect({ socket }).catch(() => sleep(pollMs));
      if (!client) continue;
      this.#clients.push(client);
      return { name, client };
    }
    throw new Error(`The demo's ${name} did not start. ${lastLogMessage(log) ?? ""}`);
  }
}
