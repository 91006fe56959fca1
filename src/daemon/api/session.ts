import assert from "node:assert/strict";
import type { Socket } from "node:net";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Method } from "../../protocol/api/methods.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { formatBytes } from "../../text/units.js";
import { LineReader, lineTooLong } from "./line-reader.js";
import { errorLine, parseRequest, type RequestId, resultLine } from "./rpc.js";
import { onWriteFailure } from "./unix-socket.js";

export interface SessionHost {
  call(method: Method, params: unknown, session: Session): unknown;
  /** Converts whatever a call threw into the error that the client is given. */
  toChatError(method: Method, error: unknown): ChatError;
  /** Records a change in the bytes buffered for the session. Returns whether its user is still within the limit. */
  addBufferedBytes(session: Session, bytes: number): boolean;
}

/** A client with this much unread output is given nothing more until it reads. */
const congestedBytes = 256 * 1024;
/** The limit on the size of the requests in flight plus the largest answers that they could get. */
const maxReservedBytes = 16 * 1024 * 1024;
const maxAnswerBytes: Partial<Record<Method, number>> = {
  history: limits.pageBytes,
  rooms: limits.pageBytes,
  "file.read": 2 * limits.fileChunkBytes,
};
/** After this many requests the other clients get their turn. */
const requestsPerTurn = 512;
const probeMs = 5000;

/** One client's connection. Its requests start in order, and it is read only as fast as it is served. */
export class Session {
  #closed = false;
  /** How many subscriptions and watches may still write notifications. */
  #keptOpen = 0;
  readonly #lines = new LineReader();
  #output = "";
  #inFlight = 0;
  #inFlightBytes = 0;
  #reservedBytes = 0;
  #reportedBytes = 0;
  #pauses = 0;
  #resuming = false;
  #inputEnded = false;
  /** The client no longer reads answers. The requests that it already sent are still carried out. */
  #disconnected = false;
  #probe: NodeJS.Timeout | undefined;
  readonly #onDrain = new Set<() => void>();
  readonly #onClose = new Set<() => void>();
  readonly #onDisconnect = new Set<() => void>();

  constructor(
    private readonly socket: Socket,
    readonly uid: number,
    readonly reader: Reader,
    private readonly host: SessionHost,
  ) {
    socket.on("data", (chunk: Buffer) => {
      this.#lines.push(chunk);
      this.#serve();
    });
    socket.on("end", () => this.#endInput());
    socket.on("close", () => {
      this.#markDisconnected();
      this.#endInput();
    });
    onWriteFailure(socket, () => this.#markDisconnected());
    socket.resume();
  }

  get congested(): boolean {
    return !this.#disconnected && this.#output.length + this.socket.writableLength > congestedBytes;
  }

  /** No later request starts until the returned function is called. */
  pauseRequests(): () => void {
    this.#pauses++;
    return () => {
      assert(this.#pauses > 0, "Requests were resumed more often than they were paused.");
      this.#pauses--;
      this.#resumeSoon();
    };
  }

  /** Keeps the connection open for notifications after the client's last request, until the returned function is called. */
  keepOpen(): () => void {
    this.#keptOpen++;
    return () => {
      assert(this.#keptOpen > 0, "A session was released more often than it was kept open.");
      this.#keptOpen--;
    };
  }

  write(line: string): void {
    if (this.#disconnected) return;
    if (this.#output === "") process.nextTick(this.#flush);
    this.#output += line;
  }

  /** Calls back once, when the session is no longer congested. */
  whenDrained(run: () => void): void {
    this.#onDrain.add(run);
  }

  /** Calls back when the session closes. Returns a function that cancels the callback. */
  whenClosed(run: () => void): () => void {
    if (this.#closed) queueMicrotask(run);
    else this.#onClose.add(run);
    return () => this.#onClose.delete(run);
  }

  /** Calls back when the client stops reading answers. Returns a function that cancels the callback. */
  whenDisconnected(run: () => void): () => void {
    if (this.#disconnected) queueMicrotask(run);
    else this.#onDisconnect.add(run);
    return () => this.#onDisconnect.delete(run);
  }

  /** Sends as much of the remaining output and the error as the socket takes at once, and then closes it. */
  close(error?: ChatError): void {
    if (this.#closed) return;
    this.#closed = true;
    if (this.socket.writable) this.socket.write(this.#output + (error ? errorLine(null, error) : ""));
    this.socket.destroy();
    this.#output = "";
    this.#lines.clear();
    clearInterval(this.#probe);
    this.host.addBufferedBytes(this, -this.#reportedBytes);
    this.#markDisconnected();
    for (const run of this.#onClose) run();
  }

  #markDisconnected(): void {
    if (this.#disconnected) return;
    this.#disconnected = true;
    for (const run of this.#onDisconnect) run();
    this.#resumeSoon();
  }

  #endInput(): void {
    if (this.#inputEnded || this.#closed) return;
    this.#inputEnded = true;
    // After a reset, data may still be waiting in the paused stream. The last line need not end with a newline.
    const rest = this.socket.removeAllListeners("data").read() as Buffer | null;
    this.#lines.push(Buffer.concat([rest ?? Buffer.alloc(0), Buffer.from("\n")]));
    this.#serve();
  }

  readonly #flush = (): void => {
    const output = this.#output;
    this.#output = "";
    if (output !== "" && this.socket.writable) this.socket.write(output, this.#afterWrite);
    this.#reportBufferedBytes();
  };

  readonly #afterWrite = (): void => {
    this.#reportBufferedBytes();
    if (this.congested || this.#closed) return;
    if (this.#onDrain.size > 0) {
      const waiting = [...this.#onDrain];
      this.#onDrain.clear();
      for (const run of waiting) run();
    }
    if (this.#inputEnded || this.socket.isPaused()) this.#resumeSoon();
  };

  #reportBufferedBytes(): void {
    if (this.#closed) return;
    const bytes =
      this.#lines.bufferedBytes + this.#inFlightBytes + this.#output.length + this.socket.writableLength;
    const change = bytes - this.#reportedBytes;
    this.#reportedBytes = bytes;
    if (change === 0 || this.host.addBufferedBytes(this, change) || change < 0) return;
    const max = formatBytes(limits.bufferedBytesPerUser);
    this.close(
      new ChatError(
        "limit",
        `Your connections hold more than ${max} of unfinished requests and unread answers.`,
      ),
    );
  }

  #resumeSoon(): void {
    if (this.#resuming) return;
    this.#resuming = true;
    setImmediate(() => {
      this.#resuming = false;
      this.#serve();
    });
  }

  get #blocked(): boolean {
    if (this.#pauses > 0 || this.#inFlight >= limits.requestsInFlight) return true;
    return this.#reservedBytes > maxReservedBytes || this.congested;
  }

  #serve(): void {
    let needsInput = false;
    for (let served = 0; !this.#closed && !this.#blocked && !needsInput; served++) {
      if (served === requestsPerTurn) {
        this.#resumeSoon();
        break;
      }
      const line = this.#lines.next();
      if (line === null) needsInput = true;
      else this.#start(line);
    }
    this.#reportBufferedBytes();
    if (this.#closed) return;
    if (!needsInput) this.socket.pause();
    else if (this.#inputEnded) this.#afterInput();
    else if (this.socket.isPaused()) this.socket.resume();
  }

  /** A client such as socat closes its side and keeps reading. Only a failed write shows that a client has really gone. */
  #afterInput(): void {
    if (this.#disconnected) this.close();
    else if (this.#inFlight + this.#keptOpen === 0) {
      this.#flush();
      this.socket.end();
    } else if (!this.#probe) {
      const probe = () => this.socket.writable && this.socket.writableLength === 0 && this.socket.write("");
      this.#probe = setInterval(probe, probeMs);
      probe();
    }
  }

  #start(line: string | typeof lineTooLong): void {
    if (line === lineTooLong) {
      const text = `A request line may have at most ${formatBytes(limits.requestBytes)}.`;
      this.#fail(null, new ChatError("too_large", text));
      return;
    }
    if (line.length < 64 && line.trim() === "") return;
    const request = parseRequest(line);
    if ("error" in request) {
      this.#fail(request.id, request.error);
      return;
    }
    const { id, method, params } = request;
    try {
      const result = this.host.call(method, params, this);
      if (result instanceof Promise) this.#await(id, method, result, line.length);
      else this.#answer(id, method, result);
    } catch (error) {
      this.#fail(id, this.host.toChatError(method, error));
    }
  }

  #await(id: RequestId, method: Method, result: Promise<unknown>, bytes: number): void {
    this.#countInFlight(1, method, bytes);
    result.then(
      (value) => {
        this.#countInFlight(-1, method, bytes);
        this.#answer(id, method, value);
      },
      (error) => {
        this.#countInFlight(-1, method, bytes);
        this.#fail(id, this.host.toChatError(method, error));
      },
    );
  }

  #countInFlight(sign: 1 | -1, method: Method, bytes: number): void {
    this.#inFlight += sign;
    this.#inFlightBytes += sign * bytes;
    this.#reservedBytes += sign * (bytes + (maxAnswerBytes[method] ?? 0));
    if (sign < 0 && (this.#inputEnded || this.socket.isPaused())) this.#resumeSoon();
  }

  #answer(id: RequestId, method: Method, result: unknown): void {
    if (id !== undefined) this.write(resultLine(id, method, result));
  }

  #fail(id: RequestId, error: ChatError): void {
    if (id !== undefined) this.write(errorLine(id, error));
  }
}
