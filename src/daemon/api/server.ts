import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import type { Logger } from "pino";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits, remoteIdleMs } from "../../limits.js";
import type { TokenInfo } from "../../protocol/api/tokens.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Settings } from "../config/settings.js";
import type { Groups } from "../system/groups.js";
import { isRootOrSelf, peerCredentials, setTcpUserTimeout } from "../system/host.js";
import type { TokenMonitor } from "../tokens/token-monitor.js";
import { checkAccess } from "./access.js";
import type { Handlers } from "./handlers.js";
import { closeAfterLinger } from "./linger.js";
import { errorLine, resultJson } from "./rpc.js";
import { callSendOnly } from "./send-only.js";
import { noUid, Session, type SessionHost } from "./session.js";
import { descriptorOf, removeStaleSocket } from "./unix-socket.js";
import { type User, UserShares } from "./user-shares.js";

function refuse(socket: Socket, reason: ChatError, user: Pick<User, "lingering">): void {
  socket.write(errorLine(null, reason));
  closeAfterLinger(socket, user);
}

const stoppingError = () => new ChatError("no_daemon", "The daemon is stopping.");

/** Listens on the unix socket, identifies each client's user, serves remote clients too, and enforces the limits on connections. */
export class ApiServer implements SessionHost {
  readonly #server: Server;
  readonly #sessions = new Set<Session>();
  readonly #shares = new UserShares();
  #clients = 0;
  #stopping = false;

  constructor(
    private readonly settings: Settings,
    private readonly handlers: Handlers,
    private readonly tokenMonitor: Pick<TokenMonitor, "check" | "watch">,
    private readonly logger: Logger,
    private readonly groups: Pick<Groups, "readerFor">,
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
    if (this.#stopping) throw stoppingError();
    const { token } = session;
    if (token) checkAccess(method, token);
    if (!token?.sendOnly) return this.handlers[method](params as never, session);
    const call = () => this.handlers[method](params as never, session);
    return callSendOnly(method, params, call, (error) => this.toChatError(method, error));
  };

  /** Moves a local session to the token's user. From then on it counts as a client of that user alone. */
  async authenticate(session: Session, token: TokenInfo): Promise<TokenInfo> {
    const user = await this.#shares.ofName(token.user);
    if (!this.#sessions.has(session)) throw new ChatError("no_daemon", "The connection has closed.");
    this.tokenMonitor.check(token);
    if (user !== this.#shares.ofUid(session.uid)) this.#checkRoomFor(user);
    session.takeToken(token, this.#readerOf(token), user);
    this.#track(session, this.#count(user));
    return token;
  }

  /** Tells a remote client that holds this token whether it is admitted, in one line, and then serves it. */
  readonly acceptRemote = async (socket: Socket, token: TokenInfo): Promise<void> => {
    const user = await this.#shares.ofName(token.user);
    if (socket.destroyed) return;
    try {
      if (this.#stopping) throw stoppingError();
      this.tokenMonitor.check(token);
      this.#closeIfSilent(socket);
      const leave = this.#admit(user);
      socket.write(`${resultJson(null, "authenticate", token)}\n`);
      this.#track(new Session(socket, noUid, this.#readerOf(token), user, this, token), leave);
    } catch (error) {
      refuse(socket, this.toChatError("authenticate", error), user);
    }
  };

  toChatError(method: string, error: unknown): ChatError {
    if (error instanceof ChatError) return error;
    // Log only the stack frames, because an error's message may quote what a user wrote.
    const stack =
      error instanceof Error ? error.stack?.split("\n").filter((line) => /^\s+at /.test(line)) : undefined;
    this.logger.error({ event: "request-failed", method, code: codeOf(error), stack }, "A request failed");
    return new ChatError("internal", `The daemon failed while handling ${method}: ${messageOf(error)}`);
  }

  /** Has the kernel close the connection if the client's machine vanishes. */
  #closeIfSilent(socket: Socket): void {
    socket.setKeepAlive(true, remoteIdleMs);
    try {
      setTcpUserTimeout(descriptorOf(socket), limits.remoteSilenceMs);
    } catch (error) {
      // Some sandboxes lack the option. TCP then gives up by itself, only later.
      this.logger.debug({ event: "no-tcp-timeout" }, messageOf(error));
    }
  }

  #readerOf({ id, user, to, sendOnly }: TokenInfo): Reader {
    return {
      ...this.groups.readerFor(user, this.settings.node),
      ...(to && { scope: to }),
      ...(sendOnly && { sendOnlyToken: id }),
    };
  }

  #track(session: Session, leave: () => void): void {
    this.#sessions.add(session);
    session.whenClosed(() => this.#sessions.delete(session));
    // A session outlives its socket while it carries out the requests that were left, and it counts until then.
    session.whenClosed(leave);
    if (session.token)
      session.whenClosed(this.tokenMonitor.watch(session.token, (reason) => session.close(reason)));
  }

  async #accept(socket: Socket): Promise<void> {
    this.#shares.scheduler.onAccepted();
    socket.on("error", () => socket.destroy());
    let user: User | undefined;
    let leave: (() => void) | undefined;
    try {
      const { uid } = peerCredentials(descriptorOf(socket));
      user = this.#shares.ofUid(uid);
      if (!this.settings.socketOpen && !isRootOrSelf(uid)) {
        throw new ChatError("forbidden", "This daemon serves only the user who started it.");
      }
      leave = this.#admit(user);
      const reader = this.groups.readerFor(await this.#shares.nameOf(uid), this.settings.node);
      if (socket.destroyed) return leave();
      this.#track(new Session(socket, uid, reader, user, this), leave);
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
  #admit(user: User): () => void {
    this.#checkRoomFor(user);
    if (this.#clients >= limits.clients) {
      throw new ChatError(
        "limit",
        `The daemon has ${limits.clients} clients, which is the limit. Try again later.`,
      );
    }
    return this.#count(user);
  }

  #checkRoomFor(user: User): void {
    if (user.clients < limits.clientsPerUser) return;
    throw new ChatError(
      "limit",
      `You have ${limits.clientsPerUser} connections to the daemon, which is the limit. Close some of them.`,
    );
  }

  #count(user: User): () => void {
    user.clients++;
    this.#clients++;
    return () => {
      user.clients--;
      this.#clients--;
    };
  }
}
