import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import type { Logger } from "pino";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { isUserName } from "../../protocol/model/names.js";
import type { Settings } from "../config/settings.js";
import { peerCredentials, userName } from "../system/host.js";
import type { Handlers } from "./handlers.js";
import { errorLine } from "./rpc.js";
import { Session, type SessionHost } from "./session.js";
import { descriptorOf, removeStaleSocket } from "./unix-socket.js";

interface UserUsage {
  clients: number;
  bytes: number;
}

/** User names are cached, because a directory service is slow or down at times, and a job may start thousands of clients. */
const nameCacheMs = 60_000;
const refusalLingerMs = 1000;

/** Listens on the unix socket, identifies each client's user, and enforces the limits on connections. */
export class ApiServer implements SessionHost {
  readonly #server: Server;
  readonly #sessions = new Set<Session>();
  readonly #usage = new Map<number, UserUsage>();
  readonly #names = new Map<number, { name: Promise<string>; at: number }>();
  #clients = 0;
  #stopping = false;

  constructor(
    private readonly settings: Settings,
    private readonly handlers: Handlers,
    private readonly logger: Logger,
  ) {
    this.#server = createServer(
      { allowHalfOpen: true, pauseOnConnect: true },
      (socket) => void this.#accept(socket),
    );
  }

  get clients(): number {
    return this.#clients;
  }

  async listen(): Promise<void> {
    const { socket: path, socketOpen } = this.settings;
    try {
      await removeStaleSocket(path);
      await once(this.#server.listen({ path, backlog: limits.clients }), "listening");
      chmodSync(path, socketOpen ? 0o666 : 0o600);
    } catch (error) {
      if (error instanceof ChatError) throw error;
      throw new ChatError(
        "invalid",
        `Cannot listen on ${path}: ${messageOf(error)}. Choose another --socket.`,
      );
    }
    this.#server.on("error", (error) => this.logger.warn({ event: "accept-failed" }, error.message));
  }

  /** Refuses new requests. Those in flight are still answered, and subscribers are still served. */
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

  toChatError(method: string, error: unknown): ChatError {
    if (error instanceof ChatError) return error;
    // Log only the stack frames, because an error's message may quote what a user wrote.
    const stack =
      error instanceof Error ? error.stack?.split("\n").filter((line) => /^\s+at /.test(line)) : undefined;
    this.logger.error({ event: "request-failed", method, code: codeOf(error), stack }, "A request failed");
    return new ChatError("internal", `The daemon failed while handling ${method}: ${messageOf(error)}`);
  }

  addBufferedBytes({ uid }: Session, bytes: number): boolean {
    const usage = this.#usageOf(uid);
    usage.bytes += bytes;
    return usage.bytes <= limits.bufferedBytesPerUser;
  }

  #usageOf(uid: number): UserUsage {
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
      // The socket keeps reading, so that the client's first write does not fail before it has read the reason.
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
        `You have ${limits.clientsPerUser} connections to the daemon, which is the limit. Close some of them.`,
      );
    }
    if (this.#clients >= limits.clients) {
      throw new ChatError(
        "limit",
        `The daemon has ${limits.clients} clients, which is the limit. Try again later.`,
      );
    }
    usage.clients++;
    this.#clients++;
    socket.once("close", () => {
      usage.clients--;
      this.#clients--;
    });
  }

  #nameOf(uid: number): Promise<string> {
    const known = this.#names.get(uid);
    if (known && performance.now() - known.at < nameCacheMs) return known.name;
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
