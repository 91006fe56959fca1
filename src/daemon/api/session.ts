import assert from "node:assert/strict";
import type { Socket } from "node:net";
import type { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Method, Params, Result } from "../../protocol/api/methods.js";
import type { TokenInfo } from "../../protocol/api/tokens.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { closeAfterLinger } from "./linger.js";
import { Batch, RequestReader } from "./request-reader.js";
import { errorJson, errorLine, type Request, type RequestId, rawAnswer, resultJson } from "./rpc.js";
import type { TaskQueue } from "./scheduler.js";
import { enclose, type Json } from "./shared-text.js";
import { SocketWriter } from "./socket-writer.js";
import { bytesMoved, onWriteFailure } from "./unix-socket.js";
import { type BudgetHolder, type Pool, poolOf, smallBytes, type UserBudget } from "./user-budget.js";

export interface SessionHost {
  call(method: Method, params: unknown, session: Session): unknown;
  /** Converts whatever a call threw into the error that the client is given. */
  toChatError(method: Method, error: unknown): ChatError;
}

/** The time and the memory that all of one user's sessions share. */
export interface UserShare {
  tasks: TaskQueue;
  budget: UserBudget;
  /** How many closed connections are being kept open so that their clients can read why. */
  lingering: number;
}

/** The uid of a session that has a token. No user has it, so nothing that is granted by uid is granted to a token. */
export const noUid = -1;

/** A request in flight. It counts against the limits until its answer has been serialised. */
interface Call {
  serial: number;
  id: RequestId;
  method: Method;
  budget: UserBudget;
  pool: Pool;
  bytes: number;
  batch: Batch | undefined;
  failed: boolean;
  outcome: unknown;
}

const probeMs = 5000;
const answersPerStep = 64;
/** The texts of one send are quick to take, so without this a turn could queue a commit that holds everyone up. */
const commitMsPerText = 0.003;

function isShortMessage({ method, failed, outcome }: Call): boolean {
  return method === "send" && !failed && (outcome as Result<"send">).text.length < 1024;
}

/**
 * One client's connection. Its requests start in order, and it is read only as fast as it is served. All of its work
 * is done in small steps, in its user's turn.
 */
export class Session implements BudgetHolder {
  #uid: number;
  #reader: Reader;
  #token: TokenInfo | null;
  readonly #remote: boolean;
  /** Whether the client has shown a token, and so is owed the reason if the daemon closes the connection. */
  #lingers: boolean;
  readonly #requests = new RequestReader();
  readonly #writer: SocketWriter;
  readonly #inFlight: Record<Pool, number> = { waits: 0, pages: 0, others: 0 };
  /** The calls that have finished, and whose answers have yet to be written. */
  readonly #finished: Call[] = [];
  /** A batch's answers share one line, so nothing else is written until the batch ends. */
  #batch: Batch | undefined;
  readonly #finishedBehindBatch: Call[] = [];
  #started = 0;
  #notifiersFirst = false;
  #closed = false;
  /** How many subscriptions and watches may still write notifications. */
  #keptOpen = 0;
  #pauses = 0;
  #inputEnded = false;
  /** The client no longer reads answers. The requests that it already sent are still carried out. */
  #disconnected = false;
  #probeTimer: NodeJS.Timeout | undefined;
  readonly #notifiers = new Set<() => void>();
  readonly #onClose = new Set<() => void>();
  readonly #onDisconnect = new Set<() => void>();

  constructor(
    private readonly socket: Socket,
    uid: number,
    reader: Reader,
    private share: UserShare,
    private readonly host: SessionHost,
    /** Only a remote client has a token from the start. */
    token: TokenInfo | null = null,
  ) {
    this.#uid = uid;
    this.#reader = reader;
    this.#token = token;
    this.#remote = this.#lingers = token !== null;
    this.#writer = new SocketWriter(socket, share.budget, share.tasks, this.#serveSoon);
    share.budget.add(this);
    socket.on("data", (chunk: Buffer) => {
      this.#requests.push(chunk);
      this.#serveSoon();
      if (!this.#requests.needsInput) socket.pause();
    });
    socket.on("end", () => {
      // Over TCP, a client that has closed only its own side looks the same as one that has exited.
      if (this.#remote) this.#markDisconnected();
      this.#endInput();
    });
    socket.on("close", () => {
      this.#markDisconnected();
      this.#endInput();
    });
    onWriteFailure(socket, () => this.#markDisconnected());
    socket.resume();
  }

  get uid(): number {
    return this.#uid;
  }

  get reader(): Reader {
    return this.#reader;
  }

  /** The token whose rights the session has, or null if it has those of its local user. */
  get token(): TokenInfo | null {
    return this.#token;
  }

  /** Whether the client has so much unread output that it should be given no more. */
  get congested(): boolean {
    return !this.#disconnected && this.#writer.congested;
  }

  get awaitsClient(): boolean {
    return this.congested || (this.#requests.nextBytes > 0 && !this.socket.isPaused());
  }

  get holdsOutput(): boolean {
    return this.#writer.holdsBudget;
  }

  get bytesMoved(): number {
    return bytesMoved(this.socket);
  }

  wake(): void {
    this.share.tasks.add(this.#serve);
  }

  /** No later request starts until the returned function is called. */
  pauseRequests(): () => void {
    this.#pauses++;
    return () => {
      assert(this.#pauses > 0, "Requests were resumed more often than they were paused.");
      this.#pauses--;
      this.wake();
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

  /** Calls back once, in the user's turn, when there is room for notifications. Only such a callback may `write`. */
  whenWritable(notifier: () => void): void {
    this.#notifiers.add(notifier);
    this.#serveSoon();
  }

  write(json: Json): void {
    if (!this.#disconnected) this.#writer.write(json);
  }

  toChatError(method: Method, error: unknown): ChatError {
    return this.host.toChatError(method, error);
  }

  /** Calls back when the session closes, or takes a token. Returns a function that cancels the callback. */
  whenClosed(run: () => void): () => void {
    if (this.#closed) queueMicrotask(run);
    else this.#onClose.add(run);
    return () => this.#onClose.delete(run);
  }

  /** Calls back when the client stops reading answers, or takes a token. Returns a function that cancels the callback. */
  whenDisconnected(run: () => void): () => void {
    if (this.#disconnected) queueMicrotask(run);
    else this.#onDisconnect.add(run);
    return () => this.#onDisconnect.delete(run);
  }

  /** Ends whatever the session holds, just as closing it would, and goes on as the token's user. */
  takeToken(token: TokenInfo, reader: Reader, share: UserShare): void {
    this.#cancelWaits();
    for (const run of this.#onClose) run();
    this.#onClose.clear();
    this.#notifiers.clear();
    this.#keptOpen = 0;
    this.share.budget.remove(this);
    share.budget.add(this);
    this.#writer.moveTo(share.budget, share.tasks);
    this.share = share;
    this.#uid = noUid;
    this.#reader = reader;
    this.#token = token;
    this.#lingers = true;
  }

  /** Sends as much of the remaining output and the error as the socket takes at once, and then closes it. */
  close(error?: ChatError): void {
    if (this.#closed) return;
    this.#closed = true;
    while (this.#finished.length > 0) this.#writeSomeFinished();
    this.#endBatch();
    while (this.#finished.length > 0) this.#writeSomeFinished();
    if (error) this.write(errorLine(null, error));
    this.#writer.finish();
    if (this.#lingers) closeAfterLinger(this.socket, this.share);
    else this.socket.destroy();
    this.#requests.clear();
    clearInterval(this.#probeTimer);
    this.share.budget.remove(this);
    this.#disconnected = true;
    this.#cancelWaits();
    for (const run of this.#onClose) run();
  }

  #markDisconnected(): void {
    if (this.#disconnected) return;
    this.#disconnected = true;
    this.wake();
  }

  #endInput(): void {
    if (this.#inputEnded || this.#closed) return;
    this.#inputEnded = true;
    // After a reset, data may still be waiting in the paused stream. The last line need not end with a newline.
    const rest = this.socket.removeAllListeners("data").read() as Buffer | null;
    if (rest) this.#requests.push(rest);
    this.#requests.end();
    this.#serveSoon();
    if (this.#closed) return;
    this.#keepProbing();
    this.#probe();
  }

  /** A client such as socat closes its side and keeps reading. Only a failed write shows that a client has really gone. */
  readonly #probe = (): void => {
    const unheard = this.#inputEnded || this.socket.isPaused();
    if (!unheard || !this.socket.writable || this.socket.writableLength > 0) return;
    // TCP sends nothing for an empty write. JSON allows a space between values, but a backlog may stop inside one.
    this.socket.write(this.#remote && !this.#writer.holdsBudget ? " " : "");
  };

  #keepProbing(): void {
    this.#probeTimer ??= setInterval(this.#probe, probeMs);
  }

  readonly #serveSoon = (): void => this.share.tasks.run(this.#serve);

  readonly #serve = (): void => {
    const { tasks, budget } = this.share;
    if (this.#disconnected) this.#cancelWaits();
    let stepped = false;
    while (!this.#closed && this.#step()) {
      stepped = true;
      if (!tasks.turnIsOver) continue;
      this.wake();
      break;
    }
    if (this.#closed) return;
    this.#writer.flush();
    // A session that has just been served goes behind the others that are waiting for the same room.
    if (stepped) budget.moveToBack(this);
    budget.setInput(this, this.#requests.nextBytes);
    if (!this.#requests.needsInput) this.socket.pause();
    else if (this.#inputEnded) this.#closeIfDone();
    else if (budget.mayRead(this) || this.#waitForBudget()) this.socket.resume();
    else this.socket.pause();
  };

  #cancelWaits(): void {
    for (const run of this.#onDisconnect) run();
    this.#onDisconnect.clear();
  }

  get #callsInFlight(): number {
    return this.#inFlight.waits + this.#inFlight.pages + this.#inFlight.others;
  }

  #closeIfDone(): void {
    if (this.#pauses > 0) return;
    if (this.#disconnected) this.close();
    else if (this.#callsInFlight + this.#keptOpen === 0 && !this.#writer.holdsBudget) this.socket.end();
  }

  /** Does one piece of work. Returns false if there is none that can be done now. */
  #step(): boolean {
    if (this.#finished.length > 0) return this.#hasRoomForOutput() && this.#writeSomeFinished();
    if (this.#batch?.done) return this.#endBatch();
    if (this.congested) return false;
    this.#notifiersFirst = !this.#notifiersFirst;
    return this.#notifiersFirst ? this.#notify() || this.#startNext() : this.#startNext() || this.#notify();
  }

  #hasRoomForOutput(): boolean {
    return this.#disconnected || this.share.budget.hasRoomForOutput || this.#waitForBudget();
  }

  #waitForBudget(): false {
    this.share.budget.wait(this);
    return false;
  }

  #notify(): boolean {
    if (this.#notifiers.size === 0 || this.#batch || this.#disconnected) return false;
    if (!this.#hasRoomForOutput()) return false;
    const notifier = this.#notifiers.values().next().value as () => void;
    this.#notifiers.delete(notifier);
    notifier();
    return true;
  }

  #startNext(): boolean {
    if (this.#pauses > 0 || this.#callsInFlight >= limits.requestsInFlight) return false;
    const source = this.#batch ?? this.#requests;
    const request = source.peek();
    if (!request || !this.#hasRoomForOutput()) return false;
    if (request instanceof Batch) return this.#beginBatch(request);
    if ("error" in request) {
      source.take();
      if (request.id !== undefined) this.#writeAnswer(errorJson(request.id, request.error));
      if (request.method === "authenticate") this.#afterAuthenticate(request.error);
      return true;
    }
    const pool = poolOf(request);
    const bytes = source.nextBytes;
    if (!this.#hasRoomIn(pool, bytes)) return false;
    source.take();
    this.#start(request, pool, bytes);
    return true;
  }

  #hasRoomIn(pool: Pool, bytes: number): boolean {
    const own = this.#inFlight[pool];
    if (pool === "pages" && own >= limits.pagesPerUser / 2) return false;
    if (this.share.budget.hasRoomIn(pool) || (pool !== "pages" && own === 0 && bytes <= smallBytes))
      return true;
    // The pool may be full of this session's earlier waits, whose answers are behind the batch.
    return (pool === "waits" && this.#batch?.inFlight === 0) || this.#waitForBudget();
  }

  /** Earlier requests are answered first, or they would hold their room for as long as the batch. Waits may take too long. */
  #beginBatch(batch: Batch): boolean {
    if (this.#callsInFlight > this.#inFlight.waits) return false;
    this.#batch = batch;
    return true;
  }

  #endBatch(): boolean {
    if (!this.#batch) return false;
    this.write(this.#batch.ending);
    this.#batch = undefined;
    this.#requests.take();
    this.#finished.push(...this.#finishedBehindBatch.splice(0));
    return true;
  }

  #start({ id, method, params }: Request, pool: Pool, bytes: number): void {
    const call: Call = {
      serial: this.#started++,
      id,
      method,
      budget: this.share.budget,
      pool,
      bytes,
      batch: this.#batch,
      failed: false,
      outcome: undefined,
    };
    this.#inFlight[pool]++;
    if (call.batch) call.batch.inFlight++;
    this.share.budget.addRequest(pool, bytes);
    if (pool === "waits") this.#keepProbing();
    // A page is put together after an await, where its time cannot be measured.
    else if (pool === "pages") this.share.tasks.endTurn();
    if (method === "authenticate") this.#pauses++;
    else if (method === "send")
      this.share.tasks.spend(((params as Params<"send">).more?.length ?? 0) * commitMsPerText);
    try {
      call.outcome = this.host.call(method, params, this);
    } catch (error) {
      call.failed = true;
      call.outcome = error;
    }
    if (!(call.outcome instanceof Promise)) this.#answer(call);
    else {
      call.outcome.then(
        (result) => this.#onSettled(call, false, result),
        (error) => this.#onSettled(call, true, error),
      );
    }
  }

  #onSettled(call: Call, failed: boolean, outcome: unknown): void {
    call.failed = failed;
    call.outcome = outcome;
    if (this.#closed) {
      this.#answer(call);
      return;
    }
    // One fsync settles many calls, and the next tick comes after them all.
    if (this.#finished.length === 0) process.nextTick(this.#serveSoon);
    // They are answered in the order in which they started, however many promises each had to pass through.
    const at = this.#finished.findLastIndex(({ serial }) => serial < call.serial) + 1;
    if (at === this.#finished.length) this.#finished.push(call);
    else this.#finished.splice(at, 0, call);
  }

  /** A short message costs less to answer than a step does, so a step takes a run of them, and the call after it. */
  #writeSomeFinished(): true {
    const last = this.#finished.findIndex((call, at) => at === answersPerStep || !isShortMessage(call));
    for (const call of this.#finished.splice(0, last < 0 ? answersPerStep : last + 1)) {
      if (this.#batch && call.batch !== this.#batch) this.#finishedBehindBatch.push(call);
      else this.#answer(call);
    }
    return true;
  }

  #answer(call: Call): void {
    const { method, budget, pool, bytes, batch, failed, outcome } = call;
    this.#inFlight[pool]--;
    if (batch) batch.inFlight--;
    budget.removeRequest(pool, bytes);
    // An unexpected error is logged even if nobody will read the answer.
    const error = failed ? this.toChatError(method, outcome) : undefined;
    this.#writeOutcome(call, error);
    if (method === "authenticate") this.#afterAuthenticate(error);
  }

  #writeOutcome({ id, method, outcome }: Call, error: ChatError | undefined): void {
    if (id === undefined || this.#disconnected || (this.#closed && this.congested)) return;
    try {
      const raw = method === "file.read" && !error && rawAnswer(id, outcome);
      if (raw) this.write(raw);
      else this.#writeAnswer(error ? errorJson(id, error) : resultJson(id, method, outcome));
    } catch (thrown) {
      this.#writeAnswer(errorJson(id, this.toChatError(method, thrown)));
    }
  }

  /** The requests behind a failed `authenticate` were meant for the token, and must not run with other rights. */
  #afterAuthenticate(error: ChatError | undefined): void {
    this.#lingers = true;
    if (error) this.close(error);
    else this.#pauses--;
  }

  #writeAnswer(json: Json): void {
    this.write(this.#batch ? this.#batch.item(json) : enclose("", json, "\n"));
  }
}
