import { randomBytes } from "node:crypto";
import { chownSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFailed } from "vitest";
import { type Client, connect } from "../../src/client/index.js";
import type { Message } from "../../src/protocol/model/message.js";
import { cleanUp, tempDir } from "./cleanup.js";
import { freePort } from "./ports.js";
import { daemonBin, type Outcome, Program, type ProgramOptions, spawnChat, uidOf } from "./program.js";
import { until } from "./until.js";

export { cleanUp, tempDir } from "./cleanup.js";
export { freePort } from "./ports.js";
export {
  canSwitchUser,
  chatBin,
  daemonBin,
  isolatedEnv,
  Program,
  spawnChat,
  spawnDaemon,
} from "./program.js";
export { until } from "./until.js";

export interface NodeOptions {
  name?: string;
  /** More flags. Of two for one setting, the later wins. */
  args?: string[];
  env?: NodeJS.ProcessEnv;
  /** Base64 keys; the cluster's if left out. "insecure" and "local" run without one. */
  keys?: string[] | "insecure" | "local";
  /** Runs the daemon as this user. */
  user?: string | number;
  /** false leaves it to the test to call start(). */
  start?: boolean;
  /** The path of another rdma-chatd, such as an earlier release's. */
  daemonBin?: string;
  /** A command that ends by executing its arguments, which are the daemon's command line. */
  wrapper?: string[];
}

export interface ClusterOptions extends Omit<NodeOptions, "name"> {
  /** Who names whom as a peer. In a star the first node is the hub. */
  topology?: "mesh" | "star" | "chain" | "none";
  names?: string[];
}

export function newKey(): string {
  return randomBytes(32).toString("base64");
}

/** One real rdma-chatd on loopback, with a folder of its own. */
export class TestNode {
  readonly dir = tempDir();
  readonly stateDir = join(this.dir, "state");
  readonly socket = join(this.dir, "daemon.sock");
  readonly keyFile = join(this.dir, "cluster.key");
  readonly configFile = join(this.dir, "config.toml");
  /** May be changed between starts. */
  args: string[];
  /** May be changed between starts, which upgrades the node. */
  daemonBin: string;
  peers: (TestNode | string)[] = [];
  private readonly runs: Program[] = [];
  private shared: Promise<Client> | undefined;

  constructor(
    readonly name: string,
    readonly port: number,
    private readonly options: NodeOptions,
  ) {
    this.args = [...(options.args ?? [])];
    this.daemonBin = options.daemonBin ?? daemonBin;
    this.setPeers([]);
    if (Array.isArray(options.keys)) this.setKeys(options.keys);
    if (options.user !== undefined) {
      for (const path of [this.dir, this.keyFile].filter(existsSync)) chownSync(path, uidOf(options.user), 0);
    }
    try {
      onTestFailed(() => console.error(`${name}'s log ends:\n${this.logText.slice(-3000)}`));
    } catch {
      // Outside a test there is no failure to explain.
    }
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  /** The newest run of the daemon. */
  get process(): Program {
    const run = this.runs.at(-1);
    if (!run) throw new Error(`${this.name} was never started`);
    return run;
  }

  get pid(): number {
    return this.process.pid;
  }

  /** All that every run has printed. */
  get logText(): string {
    return this.runs.map((run) => run.stdout + run.stderr).join("");
  }

  /** The pino records of every run. */
  get logs() {
    return this.runs.flatMap((run) => run.json);
  }

  /** Takes effect at the next start() or reload(). */
  setPeers(peers: (TestNode | string)[]): void {
    this.peers = peers;
    const addresses = peers.map((peer) => (typeof peer === "string" ? peer : peer.address));
    writeFileSync(this.configFile, `peer = ${JSON.stringify(addresses)}\n`);
  }

  /** Takes effect at the next start() or reload(). */
  setKeys(keys: string[]): void {
    writeFileSync(this.keyFile, `${keys.join("\n")}\n`, { mode: 0o600 });
  }

  /** The daemon's whole command line. */
  get flags(): string[] {
    const { keys } = this.options;
    const security = keys === "insecure" ? ["--insecure"] : ["--key-file", this.keyFile];
    const listen = this.args.some((arg) => /^--(no-)?listen$/.test(arg)) ? [] : ["--listen", this.address];
    return [
      ...["--config", this.configFile, "--name", this.name, "--transport", "tcp"],
      ...["--state-dir", this.stateDir, "--socket", this.socket],
      ...(keys === "local" ? [] : [...security, ...listen]),
      ...this.args,
    ];
  }

  /** Resolves once the socket answers. */
  async start(): Promise<this> {
    const { env, user, wrapper = [] } = this.options;
    const [command, ...args] = [...wrapper, process.execPath, this.daemonBin, ...this.flags];
    const run = new Program(command, args, { env, user });
    this.runs.push(run);
    this.shared = undefined;
    await run.waitFor(/"event":"ready"/);
    return this;
  }

  stop(): Promise<Outcome> {
    this.process.signal("SIGTERM");
    this.thaw();
    return this.process.exited;
  }

  /** kill -9. */
  kill(): Promise<Outcome> {
    this.process.signal("SIGKILL");
    return this.process.exited;
  }

  async restart(): Promise<this> {
    await this.stop();
    return this.start();
  }

  freeze(): void {
    this.process.signal("SIGSTOP");
  }

  thaw(): void {
    this.process.signal("SIGCONT");
  }

  /** Sends SIGHUP, and gives the log record that tells how it went: `event` is "reloaded" or "reload-failed". */
  reload() {
    const seen = this.process.json.length;
    this.process.signal("SIGHUP");
    return until(() => this.process.json.slice(seen).find(({ event }) => event?.startsWith("reload")));
  }

  /** Removes the state of a daemon that is not running. */
  wipe(): void {
    rmSync(this.stateDir, { recursive: true, force: true });
  }

  /** A path whose connections the daemon sees as coming from another user. */
  async socketAs(user: string | number): Promise<string> {
    const dir = join(tempDir(), "relay");
    mkdirSync(dir);
    chownSync(dir, uidOf(user), 0);
    const path = join(dir, "daemon.sock");
    const args = ["-d", "-d", `UNIX-LISTEN:${path},fork,backlog=1024`, `UNIX-CONNECT:${this.socket}`];
    await new Program("socat", args, { user }).waitFor(/listening on/);
    return path;
  }

  /** A new connection, closed with the test. */
  async connect({ user }: { user?: string | number } = {}): Promise<Client> {
    const client = await connect({ socket: user === undefined ? this.socket : await this.socketAs(user) });
    cleanUp(() => client.close());
    return client;
  }

  /** One request, on a connection that lasts as long as this run of the daemon. */
  readonly call: Client["call"] = async (method, params) => {
    this.shared ??= connect({ socket: this.socket }).catch((error) => {
      this.shared = undefined;
      throw error;
    });
    return (await this.shared).call(method, params);
  };

  send(to: string, text: string): Promise<Message> {
    return this.call("send", { to, text });
  }

  /** Every stored message, in the order that all nodes share. */
  async history(to?: string): Promise<Message[]> {
    const messages: Message[] = [];
    for (let more = true; more; ) {
      const after = messages.at(-1)?.id;
      const page = await this.call("history", { to, limit: 1000, ...(after ? { after } : { oldest: true }) });
      messages.push(...page.messages);
      more = page.more;
    }
    return messages;
  }

  async texts(to?: string): Promise<string[]> {
    return (await this.history(to)).map(({ text }) => text);
  }

  /** Starts `rdma-chat ARGS` against this node, with stdin left open. */
  spawn(args: string[], options: ProgramOptions = {}): Program {
    return spawnChat(args, { ...options, env: { RDMA_CHAT_SOCKET: this.socket, ...options.env } });
  }

  /** Runs `rdma-chat ARGS` against this node, to its end. */
  run(args: string[], options: ProgramOptions = {}): Promise<Outcome> {
    return this.spawn(args, { input: "", ...options }).exited;
  }

  async waitForLinks(...others: TestNode[]): Promise<void> {
    const linked = async () => {
      const { peers } = await this.call("peers", {});
      return others.every(({ name }) => peers.some(({ node, state }) => node === name && state === "up"));
    };
    await until(linked, `links from ${this.name} to ${others.map(({ name }) => name)}`);
  }
}

export class Cluster {
  readonly key = newKey();
  readonly nodes: TestNode[] = [];

  constructor(private readonly defaults: NodeOptions = {}) {}

  /** One more node, which names these as its peers. */
  async add(options: NodeOptions & { peers?: (TestNode | string)[] } = {}): Promise<TestNode> {
    const merged = { keys: [this.key], ...this.defaults, ...options };
    const port = await freePort();
    const node = new TestNode(merged.name ?? `node${this.nodes.length + 1}`, port, merged);
    this.nodes.push(node);
    node.setPeers(options.peers ?? []);
    return merged.start === false ? node : node.start();
  }

  /** Waits until both ends see the link between each node and every node that it names. */
  async waitForLinks(): Promise<void> {
    for (const node of this.nodes) {
      for (const peer of node.peers) {
        if (typeof peer === "string" || peer === node) continue;
        await node.waitForLinks(peer);
        await peer.waitForLinks(node);
      }
    }
  }
}

/** Starts node1 to nodeN and waits for their links. All of it goes away with the test. */
export async function startCluster(count: number, options: ClusterOptions = {}): Promise<Cluster> {
  const { topology = "mesh", names, start, ...defaults } = options;
  const cluster = new Cluster(defaults);
  const { nodes } = cluster;
  while (nodes.length < count) await cluster.add({ name: names?.[nodes.length], start: false });
  for (const [index, node] of nodes.entries()) {
    const earlier = nodes.slice(0, index);
    const mesh = nodes.filter((other) => other !== node);
    node.setPeers({ mesh, star: earlier.slice(0, 1), chain: earlier.slice(-1), none: [] }[topology]);
  }
  if (start === false) return cluster;
  await Promise.all(nodes.map((node) => node.start()));
  await cluster.waitForLinks();
  return cluster;
}

/** A cluster of one. */
export function startNode(options: NodeOptions = {}): Promise<TestNode> {
  return new Cluster().add(options);
}
