import type { Duplex } from "node:stream";
import { ChatError, type ErrorCode, errorTable } from "../errors.js";
import { limits } from "../limits.js";
import type {
  Method,
  Notification,
  NotificationParams,
  Params,
  Result,
  RpcError,
} from "../protocol/api/methods.js";
import { lengthOf, rawBytes, type WithRawBytes, wantsRaw } from "../protocol/api/raw-bytes.js";
import { escapeControls } from "../text/display.js";
import { jsonString } from "../text/json.js";
import { type Incoming, IncomingReader } from "./incoming-reader.js";
import { explainOlderDaemon, mayBeOlderDaemon } from "./older-daemon.js";
import { type PendingCall, PendingCalls } from "./pending-calls.js";

export type Call = <M extends Method>(method: M, params: Params<M>) => Promise<Result<M>>;
export type IncomingNotification = {
  [N in Notification]: { method: N; params: NotificationParams<N> };
}[Notification];

export interface ConnectionHandlers {
  onNotification(notification: IncomingNotification): void;
  onEnd(reason: ChatError): void;
  /** Called when a remote server that had nothing to say has shown that it is alive. */
  onIdle?: (() => void) | undefined;
  /** What to say when the connection is lost, if it is not to the local daemon. */
  lostText?: string;
}

/** This leaves room for the `jsonrpc` and `id` fields. */
const maxRequestBytes = limits.requestBytes - 32;
/** A burst is written in pieces of this size, so that the daemon can start on it while the rest is encoded. */
const flushLength = 16 * 1024;

export function toChatError({ message, data }: RpcError): ChatError {
  const { name = "internal", ...rest } = data ?? {};
  // A newer daemon may know errors that this client does not.
  return new ChatError(Object.hasOwn(errorTable, name) ? (name as ErrorCode) : "internal", message, rest);
}

function rejectCall({ method, params, reject }: PendingCall, error: ChatError): void {
  if (mayBeOlderDaemon(error)) void explainOlderDaemon(error, method, params).then(reject);
  else reject(error);
}

/** Returns the same as JSON.stringify, but is faster for a plain send, which is the most common request. */
export function paramsJson(method: Method, params: object): string {
  if (method === "send" && Object.keys(params).length === 2) {
    const { to, text } = params as Params<"send">;
    if (typeof to === "string" && typeof text === "string")
      return `{"to":${jsonString(to)},"text":${jsonString(text)}}`;
  }
  return JSON.stringify(params);
}

/** JSON-RPC over one socket, for as long as that socket lasts. */
export class Connection {
  /** The socket's path, or the server as `HOST:PORT`. */
  readonly address: string;
  readonly #socket: Duplex;
  readonly #path: string;
  readonly #handlers: ConnectionHandlers;
  readonly #pending = new PendingCalls();
  readonly #reader = new IncomingReader((incoming) => this.#endReason ?? this.#dispatch(incoming));
  #unsent = "";
  /** An error with no request id. The daemon sends one to explain why it is about to close the connection. */
  #closingError: ChatError | undefined;
  #endReason: ChatError | undefined;

  constructor(socket: Duplex, path: string, handlers: ConnectionHandlers) {
    this.address = path;
    this.#socket = socket;
    this.#path = escapeControls(path);
    this.#handlers = handlers;
    socket.on("data", (chunk: Buffer) => this.#reader.push(chunk));
    // A "close" event follows every error, and callers need to know only that the connection has ended.
    socket.on("error", () => {});
    socket.on("close", () => {
      const message = `The connection to the daemon on ${this.#path} was lost. Try again when the daemon is back.`;
      this.end(this.#closingError ?? new ChatError("no_daemon", handlers.lostText ?? message));
    });
  }

  /** Why the connection has ended, if it has. Calls that got no answer fail with this very error. */
  get endReason(): ChatError | undefined {
    return this.#endReason;
  }

  readonly call: Call = (method, params) =>
    new Promise((resolve, reject) => {
      if (this.#endReason) return reject(this.#endReason);
      const request = `"method":${jsonString(method)},"params":${paramsJson(method, params ?? {})}}`;
      // The daemon would close the connection on an oversized request, which would fail other calls too.
      if (request.length * 3 > maxRequestBytes && Buffer.byteLength(request) > maxRequestBytes) {
        return reject(new ChatError("too_large", `A request may be at most ${limits.requestBytes} bytes.`));
      }
      const id = this.#pending.add({ method, params, resolve, reject });
      const { [rawBytes]: pieces, [wantsRaw]: raw } = (params ?? {}) as WithRawBytes;
      if (pieces) return this.#writeWithBytes(id, request, pieces);
      if (raw) this.#reader.rawAnswersDue++;
      const line = `{"jsonrpc":"2.0","id":${id},${raw ? '"raw":true,' : ""}${request}\n`;
      // A single request is written at once. Requests that follow while it is pending share one write.
      if (this.#pending.size === 1) this.#socket.write(line);
      else {
        if (this.#unsent === "") process.nextTick(this.#flush);
        this.#unsent += line;
        if (this.#unsent.length >= flushLength || line.length >= flushLength / 4) this.#flush();
      }
    });

  #writeWithBytes(id: number, request: string, pieces: readonly Buffer[]): void {
    this.#unsent += `{"jsonrpc":"2.0","id":${id},"bytes":${lengthOf(pieces)},${request}\n`;
    this.#flush();
    for (const piece of pieces) this.#socket.write(piece);
  }

  readonly #flush = (): void => {
    if (this.#unsent !== "" && !this.#endReason) this.#socket.write(this.#unsent);
    this.#unsent = "";
  };

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  /** Closes the socket, and rejects every call that has no answer yet. */
  end(reason: ChatError): void {
    if (this.#endReason) return;
    this.#endReason = reason;
    this.#socket.destroy();
    for (const { reject } of this.#pending.takeAll()) reject(reason);
    this.#handlers.onEnd(reason);
  }

  #dispatch(incoming: Incoming | null): void {
    if (incoming?.jsonrpc !== "2.0") {
      this.end(new ChatError("no_daemon", `The program that answers on ${this.#path} is not rdma-chatd.`));
    } else if (incoming.method) {
      this.#handlers.onNotification(incoming as IncomingNotification);
    } else if (typeof incoming.id === "number") {
      const call = this.#pending.take(incoming.id);
      if (!call) return;
      if ((call.params as WithRawBytes | undefined)?.[wantsRaw]) this.#reader.rawAnswersDue--;
      if (incoming.error) rejectCall(call, toChatError(incoming.error));
      else call.resolve(incoming.result);
    } else if (incoming.error) {
      this.#closingError = toChatError(incoming.error);
    }
  }
}

export function closedError(): ChatError {
  return new ChatError("no_daemon", "The client was closed.");
}
