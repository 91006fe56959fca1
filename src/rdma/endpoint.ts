import assert from "node:assert";
import { watch } from "node:fs";
import { type Addon, addon, type NativeEvent, type NativeRegion, type Route } from "./addon.js";
import { DEVICE_FILES, requireRdma } from "./availability.js";
import { closedError, eventError, toRdmaError, withRdmaErrors } from "./error-messages.js";
import type { RdmaError } from "./errors.js";

// These mirror native/rdma/batch.h.
export const RECEIVE = 0;
export const SEND = 1;
export const READ = 2;
export const WRITE = 3;
const WORK_WORDS = 9;
const COMPLETION_WORDS = 7;

/** The three words of a work request that say where it goes, which is remote memory or a datagram's path. */
export type Destination = readonly [number, number, number];

/** Receives the completions of one endpoint. */
export interface CompletionSink {
  /** Records one completion. It must not call user code, which could overwrite the rest of the batch. */
  recordCompletion(
    tag: number,
    status: number,
    length: number,
    qpn: number,
    lid: number,
    hasGrh: boolean,
  ): void;
  /** Acts on the recorded completions. It is called once for each batch. */
  processCompletions(): void;
}

const endpoints = new Map<number, Endpoint>();
const referencedEndpoints = new Set<Endpoint>();
let native: Addon;
let work: Uint32Array;
let completions: Uint32Array;
/** How many work requests the shared batch holds, and the id of the endpoint that staged them. */
let staged = 0;
let stagedBy = 0;
let watchingDevices = false;

function onCompletions(count: number): void {
  const touched: Endpoint[] = [];
  for (let at = 0; at < count * COMPLETION_WORDS; at += COMPLETION_WORDS) {
    const endpoint = endpoints.get(completions[at] as number);
    if (!endpoint?.sink) continue;
    endpoint.sink.recordCompletion(
      completions[at + 1] as number,
      completions[at + 2] as number,
      completions[at + 3] as number,
      completions[at + 4] as number,
      completions[at + 5] as number,
      completions[at + 6] === 1,
    );
    if (!endpoint.hasNewCompletions) touched.push(endpoint);
    endpoint.hasNewCompletions = true;
  }
  for (const endpoint of touched) {
    endpoint.hasNewCompletions = false;
    try {
      endpoint.sink?.processCompletions();
    } catch (error) {
      // One connection's listener threw. The others still get their share of the batch.
      process.nextTick(() => {
        throw error;
      });
    }
  }
}

function start(): void {
  requireRdma();
  if (!native) {
    const shared = addon().start((event) => endpoints.get(event.endpoint)?.handle(event), onCompletions);
    work = new Uint32Array(shared.work.buffer);
    completions = new Uint32Array(shared.completions.buffer);
    native = addon();
  }
  if (!watchingDevices) watchDevices();
}

/**
 * Watches the device files. While no rdma_cm id is bound to a software device, the disappearance of its file
 * is the only sign that it is being removed.
 */
function watchDevices(): void {
  try {
    watch(DEVICE_FILES, { persistent: false }, () => native.noticeRemovedDevices()).on("error", () => {
      watchingDevices = false;
    });
    watchingDevices = true;
  } catch {
    // There may be no inotify watches left. Connections still learn of a removal from rdma_cm.
  }
}

/** One native object (a listener, a connection or a queue pair), and the events that come for it. */
export class Endpoint {
  /** How error messages name the other side. */
  peer = "the other side";
  sink: CompletionSink | undefined;
  hasNewCompletions = false;
  /** This is set by `route`, which every connection calls. */
  iwarp = false;
  /** Gets the events that nobody is waiting for. By default any of them ends the endpoint. */
  onEvent = (event: NativeEvent): void => this.close(eventError(event, this.peer));
  #awaited: { type: string; resolve(event: NativeEvent): void; reject(error: RdmaError): void } | undefined;
  #closeReason: RdmaError | true | undefined;

  constructor(readonly id: number) {
    endpoints.set(id, this);
    this.setRef(true);
  }

  static withId(kind: "connected" | "datagram"): Endpoint {
    return withRdmaErrors(() => {
      start();
      return new Endpoint(native.createId(kind === "datagram"));
    });
  }

  static onDevice(name: string): Endpoint {
    return withRdmaErrors(() => {
      start();
      return new Endpoint(native.openDevice(name));
    });
  }

  get closed(): boolean {
    return this.#closeReason !== undefined;
  }

  /**
   * Calls the addon with this endpoint's id. It throws an RdmaError if the call fails or the endpoint is
   * closed.
   */
  call<T>(action: (native: Addon, id: number) => T): T {
    if (this.#closeReason) throw this.#closeError();
    return withRdmaErrors(() => action(native, this.id));
  }

  closeOnError<T>(action: () => T): T {
    try {
      return action();
    } catch (thrown) {
      this.close();
      throw thrown;
    }
  }

  route(): Route {
    const route = this.call((native, id) => native.describe(id));
    this.iwarp = route.iwarp;
    return route;
  }

  register(sizeBytes: number, remoteRead = false, remoteWrite = false): NativeRegion {
    return this.call((native, id) => native.register(id, sizeBytes, remoteRead, remoteWrite));
  }

  /** Waits for an event of this type. Any other event closes the endpoint, and the promise rejects. */
  expect(type: string): Promise<NativeEvent> {
    return new Promise((resolve, reject) => {
      if (this.#closeReason) reject(this.#closeError());
      else this.#awaited = { type, resolve, reject };
    });
  }

  handle(event: NativeEvent): void {
    const awaited = this.#awaited;
    if (event.type === "TIMEWAIT_EXIT") return;
    if (!awaited) this.onEvent(event);
    else if (event.type !== awaited.type) this.close(eventError(event, this.peer));
    else {
      this.#awaited = undefined;
      awaited.resolve(event);
    }
  }

  /**
   * Adds a work request to the batch. All endpoints share the batch, so call `post` before any user code
   * runs.
   */
  stage(
    operation: number,
    signalled: boolean,
    tag: number,
    region: number,
    offset: number,
    length: number,
    destination?: Destination,
  ): void {
    const at = staged * WORK_WORDS;
    assert(staged === 0 || stagedBy === this.id, "The batch holds the work of one endpoint at a time.");
    assert(at < work.length, "The batch has room for a full send queue and a full receive queue.");
    staged++;
    stagedBy = this.id;
    work[at] = operation;
    work[at + 1] = signalled ? 1 : 0;
    work[at + 2] = tag;
    work[at + 3] = region;
    work[at + 4] = offset;
    work[at + 5] = length;
    if (destination) work.set(destination, at + 6);
  }

  post(): void {
    const count = staged;
    if (count === 0) return;
    staged = 0;
    assert(stagedBy === this.id, "An endpoint posts only the work that it staged.");
    try {
      native.post(this.id, count);
    } catch (thrown) {
      throw toRdmaError(thrown);
    }
  }

  setRef(referenced: boolean): void {
    if (referenced && !this.#closeReason) referencedEndpoints.add(this);
    else referencedEndpoints.delete(this);
    native.keepAlive(referencedEndpoints.size > 0);
  }

  /** Disconnects and frees everything at once. */
  close(reason?: RdmaError): void {
    if (this.#closeReason) return;
    this.#closeReason = reason ?? true;
    endpoints.delete(this.id);
    native.close(this.id);
    this.setRef(false);
    this.#awaited?.reject(this.#closeError());
  }

  #closeError(): RdmaError {
    return typeof this.#closeReason === "object" ? this.#closeReason : closedError();
  }
}
