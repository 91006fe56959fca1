import { afterAll, beforeAll, onTestFailed } from "vitest";
import { type Client, connect } from "../../src/client/index.js";
import type { Peer } from "../../src/protocol/api/results.js";
import type { Message } from "../../src/protocol/model/message.js";
import { cleanUp } from "./cleanup.js";
import { newKey } from "./cluster.js";
import { type Guest, type GuestProcess, lab, quote } from "./lab.js";
import { type Outcome, type Program, type ProgramOptions, spawnChat } from "./program.js";
import { until } from "./until.js";

/** JavaScript in a guest is slow, and more so on a busy host. */
export const labPatienceMs = 180_000;

export interface LabNodeOptions {
  /** The guest's name, if left out. */
  name?: string;
  transport?: "auto" | "rdma" | "tcp";
  /** Added to the guest's first port, for a second daemon on one guest. */
  portOffset?: number;
  /** More flags. Without --listen or --no-listen, it listens on the guest's RDMA address. */
  args?: string[];
  env?: Record<string, string>;
  key?: string;
  /** Runs the daemon as this user. Root may pin any amount of memory, whatever its limit. */
  user?: string;
  memlockKiB?: number;
}

const clusterKey = newKey();

/** One real rdma-chatd on a lab guest, driven from the host. It goes away with the test. */
export class LabNode {
  readonly name: string;
  readonly port: number;
  /** These may be changed between starts. */
  peers: (LabNode | string)[] = [];
  readonly options: LabNodeOptions;
  /** The daemon's socket as the host reaches it. */
  hostSocket = "";
  private dir = "";
  private readonly runs: GuestProcess[] = [];
  private shared: Promise<Client> | undefined;

  constructor(
    readonly guest: Guest,
    options: LabNodeOptions = {},
  ) {
    this.options = { ...options };
    this.name = options.name ?? guest.name;
    this.port = guest.port + (options.portOffset ?? 0);
  }

  get address(): string {
    return `${this.guest.address}:${this.port}`;
  }

  /** The daemon's socket on the guest. */
  get socket(): string {
    return `${this.dir}/daemon.sock`;
  }

  /** The newest run of the daemon. */
  get process(): GuestProcess {
    const run = this.runs.at(-1);
    if (!run) throw new Error(`${this.name} was never started`);
    return run;
  }

  get logText(): string {
    return this.runs.map((run) => run.stdout + run.stderr).join("");
  }

  /** The pino records of every run. */
  get logs() {
    return this.runs.flatMap(({ stdout }) => stdout.split("\n").slice(0, -1)).map((line) => JSON.parse(line));
  }

  /** Has the daemon's log printed if the present test fails. start() does that for the test that calls it. */
  explainFailure(): void {
    try {
      onTestFailed(() => console.error(`${this.name}'s log ends:\n${this.logText.slice(-4000)}`));
    } catch {
      // Outside a test there is no failure to explain.
    }
  }

  /** Resolves once the socket answers. */
  async start(): Promise<this> {
    const { transport = "rdma", args = [], key = clusterKey, env, user, memlockKiB } = this.options;
    if (this.runs.length === 0) {
      this.explainFailure();
      this.dir = await this.guest.tempDir();
      this.hostSocket = await this.guest.forwardSocket(this.socket, { user });
    }
    const keyFile = `${this.dir}/cluster.key`;
    const flags = [
      ...["--name", this.name, "--transport", transport, "--key-file", keyFile],
      ...["--state-dir", `${this.dir}/state`, "--socket", this.socket],
      ...(args.some((arg) => /^--(no-)?listen$/.test(arg)) ? [] : ["--listen", this.address]),
      ...this.peers.flatMap((peer) => ["--peer", typeof peer === "string" ? peer : peer.address]),
      ...args,
    ];
    const script = [
      `(umask 077; echo ${quote(key)} >${keyFile})`,
      ...(memlockKiB === undefined ? [] : [`ulimit -l ${memlockKiB}`]),
      `exec node bin/rdma-chatd.js ${flags.map(quote).join(" ")}`,
    ].join(" && ");
    const run = await this.guest.spawn(script, {
      user,
      env: { RDMA_CHAT_CONFIG_DIR: "/nonexistent", ...env },
    });
    this.runs.push(run);
    this.shared = undefined;
    await run.waitFor('"event":"ready"');
    return this;
  }

  async stop() {
    await this.process.signal("SIGTERM");
    return this.process.exited;
  }

  /** kill -9. */
  async kill() {
    await this.process.signal("SIGKILL");
    return this.process.exited;
  }

  freeze(): Promise<void> {
    return this.process.signal("SIGSTOP");
  }

  thaw(): Promise<void> {
    return this.process.signal("SIGCONT");
  }

  /** A new connection, closed with the test. */
  async connect({ user }: { user?: string } = {}): Promise<Client> {
    const socket =
      user === undefined ? this.hostSocket : await this.guest.forwardSocket(this.socket, { user });
    const client = await connect({ socket });
    cleanUp(() => client.close());
    return client;
  }

  /** One request, on a connection that lasts as long as this run of the daemon. */
  readonly call: Client["call"] = async (method, params) => {
    this.shared ??= connect({ socket: this.hostSocket });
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

  /** Waits for `count` messages to a target, and gives their texts in the order that they arrived here. */
  async arrivals(to: string, count: number): Promise<string[]> {
    const texts: string[] = [];
    const client = await this.connect();
    const signal = AbortSignal.timeout(labPatienceMs);
    for await (const { text } of await client.subscribe({ to, oldest: true, present: false, signal })) {
      if (texts.push(text) === count) break;
    }
    client.close();
    return texts;
  }

  /** Starts `rdma-chat ARGS` on the host, against this daemon, with stdin left open. */
  spawn(args: string[], options: ProgramOptions = {}): Program {
    return spawnChat(args, { ...options, env: { RDMA_CHAT_SOCKET: this.hostSocket, ...options.env } });
  }

  /** Runs `rdma-chat ARGS` on the host, against this daemon, to its end. */
  run(args: string[], options: ProgramOptions = {}): Promise<Outcome> {
    return this.spawn(args, { input: "", ...options }).exited;
  }

  /** The shell command that runs `rdma-chat ARGS` on the guest itself. */
  command(args: string[]): string {
    return `RDMA_CHAT_SOCKET=${this.socket} exec node bin/rdma-chat.js ${args.map(quote).join(" ")}`;
  }

  /** Waits until this node's view of a peer, given as a node or as the address that names it, fits. */
  waitForPeer(other: LabNode | string, fits: (peer: Peer) => unknown): Promise<Peer> {
    const isIt = ({ node, address }: Peer) =>
      typeof other === "string" ? address === other : node === other.name;
    let seen: Peer[] = [];
    const look = async () => {
      seen = (await this.call("peers", {})).peers;
      return seen.find((peer) => isIt(peer) && fits(peer));
    };
    return until(look, "", labPatienceMs).catch(({ cause }) => {
      throw new Error(`${this.name} has no peer that fits ${fits}: ${JSON.stringify(seen)}`, { cause });
    });
  }

  async waitForLinks(...others: LabNode[]): Promise<void> {
    for (const other of others) await this.waitForPeer(other, ({ state }) => state === "up");
  }

  /** The counters of the guest's RDMA port, by name. */
  async counters(): Promise<Record<string, number | null>> {
    const { ports } = await this.call("counters", {});
    const port = ports.find(({ device }) => device === this.guest.device);
    return Object.fromEntries(port?.counters.map(({ name, value }) => [name, value]) ?? []);
  }
}

/** Call it first in a `describe`: what its `beforeAll` starts then ends with it, and not with the file. */
export function endWithSuite(): void {
  beforeAll(() => {
    for (const guest of lab.guests) guest.openScope();
  });
  afterAll(() => Promise.all(lab.guests.map((guest) => guest.closeScope())));
}

/** Starts a daemon on each of the first guests, all naming each other, and waits for their links. */
export async function startLabCluster(count: number, options: LabNodeOptions = {}): Promise<LabNode[]> {
  if (count > lab.guests.length) throw new Error(`This needs ${count} guests: raise RDMA_LAB_GUESTS.`);
  const nodes = lab.guests.slice(0, count).map((guest) => new LabNode(guest, options));
  for (const node of nodes) node.peers = nodes.filter((other) => other !== node);
  await Promise.all(nodes.map((node) => node.start()));
  await Promise.all(nodes.map((node) => node.waitForLinks(...nodes.filter((other) => other !== node))));
  return nodes;
}
