import type { Socket } from "node:net";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Method } from "../../protocol/api/methods.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { formatBytes } from "../../text/units.js";
import { onDeparture } from "./departure.js";
import { Lines, overlong } from "./line-reader.js";
import { errorLine, parseRequest, type RequestId, resultLine } from "./rpc.js";

export interface SessionHost {
  call(method: Method, params: unknown, session: Session): unknown;
  /** What to tell the client of whatever a call threw, or rejected with. */
  explain(method: Method, error: unknown): ChatError;
  /** The bytes held for this session have changed by so much. Returns whether its user is within the limit. */
  charge(session: Session, bytes: number): boolean;
}

/** Past this much unread output, nothing more is made for the client until it reads. */
const congestedBytes = 256 * 1024;
/** The requests in flight, and the answers that they may bring. */
const mostWeightBytes = 16 * 1024 * 1024;
const answerBytes: Partial<Record<Method, number>> = {
  history: limits.pageBytes,
  rooms: limits.pageBytes,
  "file.read": 2 * limits.fileChunkBytes,
};
/** After this many requests the other clients get their turn. */
const requestsPerTurn = 512;
const probeMs = 5000;

/** One client's connection. Its requests start in order, and it is read only as fast as it is served. */
export class Session {
  /** Set while something other than an answer may still be written to it. */
  listeners = 0;
  closed = false;
  readonly #lines = new Lines();
  #output = "";
  #inFlight = 0;
  #inFlightBytes = 0;
  #weightBytes = 0;
  #chargedBytes = 0;
  #holds = 0;
  #resuming = false;
  #inputEnded = false;
  /** Nobody reads the answers any more. What the client sent is still carried out. */
  #departed = false;
  #probe: NodeJS.Timeout | undefined;
  readonly #onDrain = new Set<() => void>();
  readonly #onClose = new Set<() => void>();
  readonly #onDeparture = new Set<() => void>();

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
      this.#depart();
      this.#endInput();
    });
    onDeparture(socket, () => this.#depart());
    socket.resume();
  }

  get congested(): boolean {
    return !this.#departed && this.#output.length + this.socket.writableLength > congestedBytes;
  }

  /** No later request starts until the returned function is called. */
  hold(): () => void {
    this.#holds++;
    return () => {
      this.#holds--;
      this.#resumeSoon();
    };
  }

  write(line: string): void {
    if (this.#departed) return;
    if (this.#output === "") process.nextTick(this.#flush);
    this.#output += line;
  }

  /** Once, when it is no longer congested. */
  whenDrained(run: () => void): void {
    this.#onDrain.add(run);
  }

  /** Returns how to take that back. */
  whenClosed(run: () => void): () => void {
    if (this.closed) queueMicrotask(run);
    else this.#onClose.add(run);
    return () => this.#onClose.delete(run);
  }

  /** For work whose only point is its answer. Returns how to take that back. */
  whenDeparted(run: () => void): () => void {
    if (this.#departed) queueMicrotask(run);
    else this.#onDeparture.add(run);
    return () => this.#onDeparture.delete(run);
  }

  /** Sends what is written, and perhaps a last word, as far as the client will take it now. */
  close(error?: ChatError): void {
    if (this.closed) return;
    this.closed = true;
    if (this.socket.writable) this.socket.write(this.#output + (error ? errorLine(null, error) : ""));
    this.socket.destroy();
    this.#output = "";
    this.#lines.clear();
    clearInterval(this.#probe);
    this.host.charge(this, -this.#chargedBytes);
    this.#depart();
    for (const run of this.#onClose) run();
  }

  #depart(): void {
    if (this.#departed) return;
    this.#departed = true;
    for (const run of this.#onDeparture) run();
    this.#resumeSoon();
  }

  #endInput(): void {
    if (this.#inputEnded || this.closed) return;
    this.#inputEnded = true;
    // A reset leaves what had been read in the paused stream. The last line needs no newline.
    const rest = this.socket.removeAllListeners("data").read() as Buffer | null;
    this.#lines.push(Buffer.concat([rest ?? Buffer.alloc(0), Buffer.from("\n")]));
    this.#serve();
  }

  readonly #flush = (): void => {
    const output = this.#output;
    this.#output = "";
    if (output !== "" && this.socket.writable) this.socket.write(output, this.#afterWrite);
    this.#charge();
  };

  readonly #afterWrite = (): void => {
    this.#charge();
    if (this.congested || this.closed) return;
    if (this.#onDrain.size > 0) {
      const waiting = [...this.#onDrain];
      this.#onDrain.clear();
      for (const run of waiting) run();
    }
    if (this.#inputEnded || this.socket.isPaused()) this.#resumeSoon();
  };

  #charge(): void {
    if (this.closed) return;
    const bytes =
      this.#lines.bufferedBytes + this.#inFlightBytes + this.#output.length + this.socket.writableLength;
    const change = bytes - this.#chargedBytes;
    this.#chargedBytes = bytes;
    if (change === 0 || this.host.charge(this, change) || change < 0) return;
    const most = formatBytes(limits.bufferedBytesPerUser);
    this.close(
      new ChatError(
        "limit",
        `Your connections hold more than ${most} of unfinished requests and unread answers.`,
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
    if (this.#holds > 0 || this.#inFlight >= limits.requestsInFlight) return true;
    return this.#weightBytes > mostWeightBytes || this.congested;
  }

  #serve(): void {
    let starved = false;
    for (let served = 0; !this.closed && !this.#blocked && !starved; served++) {
      if (served === requestsPerTurn) {
        this.#resumeSoon();
        break;
      }
      const line = this.#lines.next();
      if (line === null) starved = true;
      else this.#start(line);
    }
    this.#charge();
    if (this.closed) return;
    if (!starved) this.socket.pause();
    else if (this.#inputEnded) this.#afterInput();
    else if (this.socket.isPaused()) this.socket.resume();
  }

  /** socat closes its side and reads on. A client that has left looks the same, until a write fails. */
  #afterInput(): void {
    if (this.#departed) this.close();
    else if (this.#inFlight + this.listeners === 0) {
      this.#flush();
      this.socket.end();
    } else if (!this.#probe) {
      const probe = () => this.socket.writable && this.socket.writableLength === 0 && this.socket.write("");
      this.#probe = setInterval(probe, probeMs);
      probe();
    }
  }

  #start(line: string | typeof overlong): void {
    if (line === overlong) {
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
      this.#fail(id, this.host.explain(method, error));
    }
  }

  #await(id: RequestId, method: Method, result: Promise<unknown>, bytes: number): void {
    this.#count(1, method, bytes);
    result.then(
      (value) => {
        this.#count(-1, method, bytes);
        this.#answer(id, method, value);
      },
      (error) => {
        this.#count(-1, method, bytes);
        this.#fail(id, this.host.explain(method, error));
      },
    );
  }

  #count(sign: 1 | -1, method: Method, bytes: number): void {
    this.#inFlight += sign;
    this.#inFlightBytes += sign * bytes;
    this.#weightBytes += sign * (bytes + (answerBytes[method] ?? 0));
    if (sign < 0 && (this.#inputEnded || this.socket.isPaused())) this.#resumeSoon();
  }

  #answer(id: RequestId, method: Method, result: unknown): void {
    if (id !== undefined) this.write(resultLine(id, method, result));
  }

  #fail(id: RequestId, error: ChatError): void {
    if (id !== undefined) this.write(errorLine(id, error));
  }
}
