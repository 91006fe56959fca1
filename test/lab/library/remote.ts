import { deserialize, serialize } from "node:v8";
import { afterAll, beforeAll, expect } from "vitest";
import { type Guest, type GuestProcess, lab } from "../../support/lab.js";

const CALL_TIMEOUT_MS = Number(process.env.RDMA_LAB_CALL_MS || 180_000);

/** A Node process on a guest, with the library loaded. */
export class Remote {
  process: GuestProcess;
  #calls = new Map();
  #lastId = 0;

  constructor(readonly guest: Guest) {}

  /** `prefix` goes before `node` on the command line. */
  async start(prefix = "") {
    // Root is exempt from the memlock limit.
    const user = lab.emulated ? "alice" : undefined;
    this.process = await this.guest.spawn(`exec ${prefix} node test/lab/library/agent.js`, { user });
    let rest = "";
    this.process.onData((text) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        const answer = deserialize(Buffer.from(line, "base64"));
        this.#calls.get(answer.id)(answer);
      }
    });
    return this;
  }

  /** Calls `action(tools, ...values)` there. It travels as text, so it can use nothing from around it. */
  async run(action, ...values) {
    const id = ++this.#lastId;
    const source = String(action);
    this.process.write(`${serialize({ id, source, values }).toString("base64")}\n`);
    let timer;
    const { value, error } = await new Promise((resolve) => {
      const fail = (why) => resolve({ error: { message: `${why}\n${this.process.stderr}\n${source}` } });
      this.#calls.set(id, resolve);
      this.process.exited.then(({ status }) => fail(`exit ${status}`));
      timer = setTimeout(fail, CALL_TIMEOUT_MS, "no answer");
    });
    clearTimeout(timer);
    if (error) throw new Error(`${this.guest.name}: ${error.code ?? ""} ${error.stack ?? error.message}`);
    return value;
  }

  /** Whatever is still open would keep the process from ending. */
  async stop() {
    this.process.end();
    const { status, stderr } = await this.process.finished(CALL_TIMEOUT_MS);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  }

  /** What the kernel says that the process holds. */
  async resources() {
    const text = await this.guest.run(
      "set -e; for kind in qp cq mr pd cm_id; do rdma resource show $kind; done",
    );
    return text.split("\n").filter((line) => line.includes(` pid ${this.process.pid} `));
  }
}

/** One process on each of these guests, for the enclosing file or `describe`. */
export function useRemotes(guests: Guest[], prefix = () => "") {
  const remotes = guests.map((guest) => new Remote(guest));
  beforeAll(() => Promise.all(remotes.map((remote) => remote.start(prefix()))).then(() => {}));
  afterAll(() => Promise.all(remotes.map((remote) => remote.stop())));
  return remotes;
}

/** Starts a server that sends back what it gets, until `stopServer`. Resolves with its port. */
export function startEcho(remote: Remote, host?: string, options = {}) {
  return remote.run(
    ({ rdma, kept, listen }, host, options) => {
      kept.server = rdma.createServer(options, (socket) => socket.on("error", () => {}).pipe(socket));
      return listen(kept.server, host);
    },
    host,
    options,
  );
}

/** Resolves once the server's connections have ended too. */
export function stopServer(remote: Remote) {
  return remote.run(({ kept, once }) => once(kept.server.close(), "close"));
}

/** Resolves with what an echo server sends back. */
export function echo(remote: Remote, options, text = "hello") {
  return remote.run(
    async ({ rdma, readAll }, options, text) => String(await readAll(rdma.connect(options).end(text))),
    options,
    text,
  );
}

/** Resolves with the error of a connection that is expected to fail. */
export function connectError(remote: Remote, options) {
  return remote.run(
    ({ rdma, once, failure }, options) =>
      failure(async () => {
        const socket = rdma.connect(options);
        await once(socket, "connect");
        socket.destroy();
      }),
    options,
  );
}
