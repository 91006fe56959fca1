import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import type { Logger } from "pino";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { isUserName } from "../../protocol/model/names.js";
import type { Settings } from "../config/settings.js";
import { peerCredentials, userName } from "../system/host.js";
import { checkAccess } from "./access.js";
import type { Handlers } from "./handlers.js";
import { errorLine } from "./rpc.js";
import { Scheduler, TaskQueue } from "./scheduler.js";
import { Session, type SessionHost, type UserShare } from "./session.js";
import { descriptorOf, removeStaleSocket } from "./unix-socket.js";
import { smallBytes, UserBudget } from "./user-budget.js";

interface LocalUser extends UserShare {
  clients: number;
  /** How many refused connections are being kept open so that their clients can read why. */
  lingering: number;
}

/** User names are cached, because a directory service is slow or down at times, and a job may start thousands of clients. */
const nameCacheMs = 60_000;
const refusalLingerMs = 1000;

/** The socket stays open for a moment, so that the client's first write does not fail before it has read the reason. */
function refuse(socket: Socket, reason: ChatError, user: Pick<LocalUser, "lingering">): void {
  socket.end(errorLine(null, reason));
  // A user who connects in a loop must not use up the daemon's file descriptors.
  if (user.lingering >= limits.clientsPerUser) {
    socket.destroy();
    return;
  }
  user.lingering++;
  const timer = setTimeout(() => socket.destroy(), refusalLingerMs).unref();
  socket.on("data", () => socket.bytesRead > smallBytes && socket.pause()).resume();
  socket.once("close", () => {
    clearTimeout(timer);
    user.lingering--;
  });
}

/** Listens on the unix socket, identifies each client's user, and enforces the limits on connections. */
export class ApiServer implements SessionHost {
  readonly #server: Server;
  readonly #sessions = new Set<Session>();
  readonly #scheduler = new Scheduler();
  readonly #users = new Map<number, LocalUser>();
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
    if (session.token) checkAccess(method, session.token);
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

  #userOf(uid: number): LocalUser {
    const user = this.#users.get(uid) ?? {
      tasks: new TaskQueue(this.#scheduler),
      budget: new UserBudget(),
      clients: 0,
      lingering: 0,
    };
    this.#users.set(uid, user);
    return user;
  }

  async #accept(socket: Socket): Promise<void> {
    this.#scheduler.onAccepted();
    socket.on("error", () => socket.destroy());
    let user: LocalUser | undefined;
    let leave: (() => void) | undefined;
    try {
      const { uid } = peerCredentials(descriptorOf(socket));
      user = this.#userOf(uid);
      leave = this.#admit(uid, user);
      const reader = { user: await this.#nameOf(uid), node: this.settings.node };
      if (socket.destroyed) return leave();
      const session = new Session(socket, uid, reader, user, this);
      this.#sessions.add(session);
      session.whenClosed(() => this.#sessions.delete(session));
      // A session outlives its socket while it carries out the requests that were left, and it counts until then.
      session.whenClosed(leave);
    } catch (error) {
      leave?.();
      const refusal =
        error instanceof ChatError
          ? error
          : new ChatError("internal", `The daemon cannot tell who you are: ${messageOf(error)}`);
      refuse(socket, refusal, user ?? { lingering: 0 });
    }
  }

  /** Counts a new client, or throws. Returns a function to call when the client has gone. */
  #admit(uid: number, user: LocalUser): () => void {
    if (!this.settings.socketOpen && uid !== 0 && uid !== process.getuid?.()) {
      throw new ChatError("forbidden", "This daemon serves only the user who started it.");
    }
    if (user.clients >= limits.clientsPerUser) {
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
    user.clients++;
    this.#clients++;
    return () => {
      user.clients--;
      this.#clients--;
    };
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
