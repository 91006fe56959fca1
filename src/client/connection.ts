import type { Socket } from "node:net";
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
import { escapeControls } from "../text/display.js";
import { jsonString } from "../text/json.js";
import { Callers } from "./callers.js";

export type Call = <M extends Method>(method: M, params: Params<M>) => Promise<Result<M>>;
export type Notice = { [N in Notification]: { method: N; params: NotificationParams<N> } }[Notification];

interface Incoming {
  jsonrpc?: unknown;
  id?: number | null;
  method?: string;
  result?: unknown;
  error?: RpcError;
}

interface Listener {
  notice(notice: Notice): void;
  ended(reason: ChatError): void;
}

/** Above the largest page, even where JSON spends six characters on each byte of it. */
const lineLength = 8 * (limits.pageBytes + limits.textBytes);

/** Leaves room for the version and the id. */
const longestRequestBytes = limits.requestBytes - 32;
/** The daemon can start on this much of a burst while the rest is being made. */
const writeLength = 16 * 1024;

function toChatError({ message, data }: RpcError): ChatError {
  const { name = "internal", ...rest } = data ?? {};
  // A later daemon may know errors that this client does not.
  return new ChatError(Object.hasOwn(errorTable, name) ? (name as ErrorCode) : "internal", message, rest);
}

/** One parse for many lines is far quicker than one for each. Null stands for what is not JSON. */
function parseLines(lines: string): (Incoming | null)[] {
  try {
    const values = JSON.parse(`[${lines.replaceAll("\n", ",")}]`);
    return values.length > 0 ? values : [null];
  } catch {
    return [null];
  }
}

/** What JSON.stringify gives, and quicker for the commonest request. */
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
  readonly #socket: Socket;
  readonly #path: string;
  readonly #listener: Listener;
  readonly #waiting = new Callers();
  #partial = "";
  #unsent = "";
  /** An error that answers no request: the daemon's last word before it hangs up. */
  #refusal: ChatError | undefined;
  #ended: ChatError | undefined;

  constructor(socket: Socket, path: string, listener: Listener) {
    this.#socket = socket;
    this.#path = escapeControls(path);
    this.#listener = listener;
    socket.setEncoding("utf8");
    socket.on("data", (text: string) => this.#read(text));
    // "close" follows every error, and says all that a caller can act on.
    socket.on("error", () => {});
    socket.on("close", () => {
      const gone = `The daemon on ${this.#path} went away. Try again once it is back.`;
      this.end(this.#refusal ?? new ChatError("no_daemon", gone));
    });
  }

  readonly call: Call = (method, params) =>
    new Promise((resolve, reject) => {
      if (this.#ended) return reject(this.#ended);
      const request = `"method":${jsonString(method)},"params":${paramsJson(method, params ?? {})}}`;
      // The daemon would hang up, and so fail the requests around this one too.
      if (request.length * 3 > longestRequestBytes && Buffer.byteLength(request) > longestRequestBytes) {
        return reject(new ChatError("too_large", `A request may be at most ${limits.requestBytes} bytes.`));
      }
      const id = this.#waiting.add({ resolve, reject });
      const line = `{"jsonrpc":"2.0","id":${id},${request}\n`;
      // A lone request leaves at once; those behind it share a write.
      if (this.#waiting.size === 1) this.#socket.write(line);
      else {
        if (this.#unsent === "") process.nextTick(this.#flush);
        this.#unsent += line;
        if (this.#unsent.length >= writeLength) this.#flush();
      }
    });

  readonly #flush = (): void => {
    if (this.#unsent !== "" && !this.#ended) this.#socket.write(this.#unsent);
    this.#unsent = "";
  };

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  /** Hangs up, and fails every call that has no answer yet. */
  end(reason: ChatError): void {
    if (this.#ended) return;
    this.#ended = reason;
    this.#socket.destroy();
    for (const { reject } of this.#waiting.takeAll()) reject(reason);
    this.#listener.ended(reason);
  }

  #read(text: string): void {
    const end = text.lastIndexOf("\n");
    if (end >= 0) {
      const lines = this.#partial + text.slice(0, end);
      this.#partial = "";
      for (const incoming of parseLines(lines)) if (!this.#ended) this.#take(incoming);
    }
    this.#partial += text.slice(end + 1);
    if (this.#partial.length > lineLength) this.#take(null);
  }

  #take(incoming: Incoming | null): void {
    if (incoming?.jsonrpc !== "2.0") {
      this.end(new ChatError("no_daemon", `What answers on ${this.#path} is not rdma-chatd.`));
    } else if (incoming.method) {
      this.#listener.notice(incoming as Notice);
    } else if (typeof incoming.id === "number") {
      const caller = this.#waiting.take(incoming.id);
      if (incoming.error) caller?.reject(toChatError(incoming.error));
      else caller?.resolve(incoming.result);
    } else if (incoming.error) {
      this.#refusal = toChatError(incoming.error);
    }
  }
}

export function closedError(): ChatError {
  return new ChatError("no_daemon", "The client was closed.");
}
