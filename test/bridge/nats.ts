import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { onTestFailed } from "vitest";
import { cleanUp, freePort, Program, type TestNode, tempDir, until } from "../support/cluster.js";
import type { ProgramOptions } from "../support/program.js";

/** One real nats-server on loopback, with JetStream. */
export class NatsServer {
  readonly dir = tempDir();
  process: Program;

  constructor(
    readonly port: number,
    config = "",
    /** More settings for JetStream, or null for a server without it. */
    jetstream: string | null = "",
  ) {
    const store = jetstream === null ? "" : `jetstream { store_dir: "${this.dir}"\n${jetstream}\n}`;
    const base = `server_name: s${port}\nlisten: "127.0.0.1:${port}"\n${store}`;
    writeFileSync(join(this.dir, "server.conf"), `${base}\n${config}\n`);
  }

  get url(): string {
    return `nats://127.0.0.1:${this.port}`;
  }

  async start(): Promise<this> {
    // Debian puts it in /usr/sbin, which an ordinary user's PATH lacks.
    const env = { PATH: `${process.env.PATH}:/usr/sbin` };
    this.process = new Program("nats-server", ["-c", join(this.dir, "server.conf")], { env });
    await this.process.waitFor(/Server is ready/);
    return this;
  }

  kill() {
    return this.process.kill();
  }
}

export async function startNats(config = "", jetstream: string | null = ""): Promise<NatsServer> {
  return new NatsServer(await freePort(), config, jetstream).start();
}

export async function startNatsCluster(size = 3): Promise<NatsServer[]> {
  const routes: string[] = [];
  while (routes.length < size) routes.push(`127.0.0.1:${await freePort()}`);
  const all = JSON.stringify(routes.map((route) => `nats://${route}`));
  const servers: NatsServer[] = [];
  for (const route of routes)
    servers.push(await startNats(`cluster { name: test, listen: "${route}", routes: ${all} }`));
  return servers;
}

/** Any other NATS program. */
export async function outsider(...servers: NatsServer[]) {
  const nats = await connect({
    servers: servers.map(({ url }) => url),
    maxReconnectAttempts: -1,
    reconnectTimeWait: 200,
  });
  cleanUp(() => nats.close());
  const manager = await jetstreamManager(nats, { checkAPI: false, timeout: 2000 });
  return {
    nats,
    manager,
    post: (subject: string, payload: unknown) =>
      jetstream(nats).publish(subject, typeof payload === "string" ? payload : JSON.stringify(payload)),
    /** Everything in the stream. */
    async stored(stream = "rdma-chat") {
      const { first_seq, messages } = (await manager.streams.info(stream)).state;
      const all = Array.from({ length: messages }, (_, at) =>
        manager.streams.getMessage(stream, { seq: first_seq + at }),
      );
      return (await Promise.all(all)).map((message) => ({
        subject: message.subject,
        ...message.json<object>(),
      }));
    },
  };
}

export function spawnBridge(node: TestNode, url: string, args: string[], options?: ProgramOptions): Program {
  const bridge = node.spawn(["bridge", "--json", "--nats", url, "--cluster", ...args], options);
  onTestFailed(() =>
    console.error(`The log of the bridge ${args[0]} ends:\n${bridge.stdout.slice(-3000)}${bridge.stderr}`),
  );
  return bridge;
}

/** The arguments are the cluster's name, then rooms and options. */
export async function startBridge(node: TestNode, url: string, args: string[], options?: ProgramOptions) {
  const bridge = spawnBridge(node, url, args, options);
  await bridge.waitFor(/"event":"ready"/);
  return bridge;
}

export function arrival(node: TestNode, text: string, room?: string) {
  return until(
    async () => (await node.history(room)).find((message) => message.text === text),
    `${text} on ${node.name}`,
  );
}
