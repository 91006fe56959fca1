import { once } from "node:events";
import { chmodSync, lstatSync, rmSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import type { Logger } from "pino";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { isUserName } from "../../protocol/model/names.js";
import type { Settings } from "../config/settings.js";
import { peerCredentials, userName } from "../system/host.js";
import type { Handlers } from "./handlers.js";
import { errorLine } from "./rpc.js";
import { Session, type SessionHost } from "./session.js";

interface Usage {
  clients: number;
  bytes: number;
}

/** A directory service is slow and sometimes down, and a job may start thousands of clients at once. */
const nameKeptMs = 60_000;
const refusalLingerMs = 1000;

/** Node has no public way to a socket's descriptor. */
const descriptorOf = (socket: Socket) => (socket as unknown as { _handle: { fd: number } })._handle.fd;

/** Removes what a killed daemon left, and nothing else. */
async function clearSocket(path: string): Promise<void> {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found) return;
  if (!found.isSocket())
    throw new ChatError("invalid", `${path} exists and is not a socket. Choose another --socket.`);
  const probe = connect(path);
  const live = await once(probe, "connect").then(
    () => true,
    (error) => codeOf(error) !== "ECONNREFUSED",
  );
  probe.destroy();
  if (live)
    throw new ChatError(
      "forbidden",
      `Another daemon already answers on ${path}. Stop it, or choose another --socket.`,
    );
  rmSync(path, { force: true });
}

/** The unix socket: who may connect, how often, and as whom. */
export class ApiServer implements SessionHost {
  readonly #server: Server;
  readonly #sessions = new Set<Session>();
  readonly #usage = new Map<number, Usage>();
  readonly #names = new Map<number, { name: Promise<string>; at: number }>();
  clients = 0;
  #stopping = false;

  constructor(
    private readonly settings: Settings,
    private readonly handlers: Handlers,
    private readonly log: Logger,
  ) {
    this.#server = createServer(
      { allowHalfOpen: true, pauseOnConnect: true },
      (socket) => void this.#accept(socket),
    );
  }

  async listen(): Promise<void> {
    const { socket: path, socketOpen } = this.settings;
    try {
      await clearSocket(path);
      await once(this.#server.listen({ path, backlog: limits.clients }), "listening");
      chmodSync(path, socketOpen ? 0o666 : 0o600);
    } catch (error) {
      if (error instanceof ChatError) throw error;
      throw new ChatError(
        "invalid",
        `Cannot listen on ${path}: ${messageOf(error)}. Choose another --socket.`,
      );
    }
    this.#server.on("error", (error) => this.log.warn({ event: "accept-failed" }, error.message));
  }

  /** Requests in flight are still answered, and subscribers still served. */
  refuseRequests(): void {
    this.#stopping = true;
    this.#server.close();
  }

  close(): void {
    for (const session of this.#sessions) session.close();
  }

  call: SessionHost["call"] = (method, params, session) => {
    if (this.#stopping) throw new ChatError("no_daemon", "The daemon is stopping.");
    return this.handlers[method](params as never, session);
  };

  explain(method: string, error: unknown): ChatError {
    if (error instanceof ChatError) return error;
    // Only where it happened: the message of an error may quote what a user wrote.
    const stack =
      error instanceof Error ? error.stack?.split("\n").filter((line) => /^\s+at /.test(line)) : undefined;
    this.log.error({ event: "request-failed", method, code: codeOf(error), stack }, "A request failed");
    return new ChatError("internal", `The daemon failed at ${method}: ${messageOf(error)}`);
  }

  charge({ uid }: Session, bytes: number): boolean {
    const usage = this.#usageOf(uid);
    usage.bytes += bytes;
    return usage.bytes <= limits.bufferedBytesPerUser;
  }

  #usageOf(uid: number): Usage {
    const usage = this.#usage.get(uid) ?? { clients: 0, bytes: 0 };
    this.#usage.set(uid, usage);
    return usage;
  }

  async #accept(socket: Socket): Promise<void> {
    socket.on("error", () => socket.destroy());
    try {
      const { uid } = peerCredentials(descriptorOf(socket));
      this.#admit(uid, socket);
      const user = await this.#nameOf(uid);
      if (socket.destroyed) return;
      const session = new Session(socket, uid, { user, node: this.settings.node }, this);
      this.#sessions.add(session);
      session.whenClosed(() => this.#sessions.delete(session));
    } catch (error) {
      const refusal =
        error instanceof ChatError
          ? error
          : new ChatError("internal", `The daemon cannot tell who you are: ${messageOf(error)}`);
      // Reading on keeps the client's first write from failing before it has read why.
      socket.end(errorLine(null, refusal)).resume();
      setTimeout(() => socket.destroy(), refusalLingerMs).unref();
    }
  }

  #admit(uid: number, socket: Socket): void {
    if (!this.settings.socketOpen && uid !== 0 && uid !== process.getuid?.()) {
      throw new ChatError("forbidden", "This daemon serves only the user who started it.");
    }
    const usage = this.#usageOf(uid);
    if (usage.clients >= limits.clientsPerUser) {
      throw new ChatError(
        "limit",
        `You have ${limits.clientsPerUser} connections to the daemon, which is the limit. Close some.`,
      );
    }
    if (this.clients >= limits.clients) {
      throw new ChatError(
        "limit",
        `The daemon has ${limits.clients} clients, which is the limit. Try again later.`,
      );
    }
    usage.clients++;
    this.clients++;
    socket.once("close", () => {
      usage.clients--;
      this.clients--;
    });
  }

  #nameOf(uid: number): Promise<string> {
    const known = this.#names.get(uid);
    if (known && performance.now() - known.at < nameKeptMs) return known.name;
    const name = userName(uid).then(
      (found) => (found !== null && isUserName(found) ? found : String(uid)),
      (error) => {
        if (known) return known.name;
        this.#names.delete(uid);
        throw error;
      },
    );
    this.#names.set(uid, { name, at: performance.now() });
    return name;
  }
}
