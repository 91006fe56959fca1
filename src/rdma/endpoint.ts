import { watch } from "node:fs";
import { type Addon, addon, type NativeEvent, type NativeRegion, type Route } from "./addon.js";
import { DEVICE_FILES, requireRdma } from "./availability.js";
import { closedError, explain, explainEvent, explained } from "./causes.js";
import type { RdmaError } from "./errors.js";

// These mirror native/rdma/batch.h.
export const RECEIVE = 0;
export const SEND = 1;
export const READ = 2;
export const WRITE = 3;
const WORK_WORDS = 9;
const COMPLETION_WORDS = 7;

/** The three words of a work request that say where it goes: remote memory, or a datagram's path. */
export type Destination = readonly [number, number, number];

/** Takes the completions of one endpoint. */
export interface CompletionSink {
  /** Only takes note. It must not call the user, who could disturb the rest of the batch. */
  note(tag: number, status: number, length: number, qpn: number, lid: number, hasGrh: boolean): void;
  /** Acts on what was noted, once per batch. */
  settle(): void;
}

const endpoints = new Map<number, Endpoint>();
const keepingAlive = new Set<Endpoint>();
let native: Addon;
let work: Uint32Array;
let completions: Uint32Array;
let staged = 0;
let watchingDevices = false;

function onCompletions(count: number): void {
  const touched: Endpoint[] = [];
  for (let at = 0; at < count * COMPLETION_WORDS; at += COMPLETION_WORDS) {
    const endpoint = endpoints.get(completions[at] as number);
    if (!endpoint?.sink) continue;
    endpoint.sink.note(
      completions[at + 1] as number,
      completions[at + 2] as number,
      completions[at + 3] as number,
      completions[at + 4] as number,
      completions[at + 5] as number,
      completions[at + 6] === 1,
    );
    if (!endpoint.unsettled) touched.push(endpoint);
    endpoint.unsettled = true;
  }
  for (const endpoint of touched) {
    endpoint.unsettled = false;
    try {
      endpoint.sink?.settle();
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

/** The only sign that a software device is being removed while no rdma_cm id is bound to it. */
function watchDevices(): void {
  try {
    watch(DEVICE_FILES, { persistent: false }, () => native.noticeRemovedDevices()).on("error", () => {
      watchingDevices = false;
    });
    watchingDevices = true;
  } catch {
    // Out of inotify watches: connections still hear of a removal from rdma_cm.
  }
}

/** One native object (a listener, a connection or a queue pair), and the events that come for it. */
export class Endpoint {
  /** The other side, in error messages. */
  peer = "the other side";
  sink: CompletionSink | undefined;
  unsettled = false;
  /** Known once `route` has been asked, which every connection does. */
  iwarp = false;
  /** Gets the events that nobody is waiting for. By default any of them ends the endpoint. */
  onEvent = (event: NativeEvent): void => this.close(explainEvent(event, this.peer));
  #awaited: { type: string; resolve(event: NativeEvent): void; reject(error: RdmaError): void } | undefined;
  #closedBy: RdmaError | true | undefined;

  constructor(readonly id: number) {
    endpoints.set(id, this);
    this.setRef(true);
  }

  static withId(kind: "connected" | "datagram"): Endpoint {
    return explained(() => {
      start();
      return new Endpoint(native.createId(kind === "datagram"));
    });
  }

  static onDevice(name: string): Endpoint {
    return explained(() => {
      start();
      return new Endpoint(native.openDevice(name));
    });
  }

  get closed(): boolean {
    return this.#closedBy !== undefined;
  }

  /** Calls the addon about this endpoint. */
  call<T>(action: (native: Addon, id: number) => T): T {
    if (this.#closedBy) throw this.#reason();
    return explained(() => action(native, this.id));
  }

  /** Closes the endpoint if `action` throws. */
  guard<T>(action: () => T): T {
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

  /** Waits for one event. Any other closes the endpoint, and rejects with its meaning. */
  expect(type: string): Promise<NativeEvent> {
    return new Promise((resolve, reject) => {
      if (this.#closedBy) reject(this.#reason());
      else this.#awaited = { type, resolve, reject };
    });
  }

  handle(event: NativeEvent): void {
    const awaited = this.#awaited;
    if (event.type === "TIMEWAIT_EXIT") return;
    if (!awaited) this.onEvent(event);
    else if (event.type !== awaited.type) this.close(explainEvent(event, this.peer));
    else {
      this.#awaited = undefined;
      awaited.resolve(event);
    }
  }

  /** Adds a work request to the batch, which all endpoints share: `post` must follow before any user code. */
  stage(
    operation: number,
    signalled: boolean,
    tag: number,
    region: number,
    offset: number,
    length: number,
    destination?: Destination,
  ): void {
    const at = staged++ * WORK_WORDS;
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
    try {
      native.post(this.id, count);
    } catch (thrown) {
      throw explain(thrown);
    }
  }

  setRef(wanted: boolean): void {
    if (wanted && !this.#closedBy) keepingAlive.add(this);
    else keepingAlive.delete(this);
    native.keepAlive(keepingAlive.size > 0);
  }

  /** Disconnects and frees everything at once. */
  close(reason?: RdmaError): void {
    if (this.#closedBy) return;
    this.#closedBy = reason ?? true;
    endpoints.delete(this.id);
    native.close(this.id);
    this.setRef(false);
    this.#awaited?.reject(this.#reason());
  }

  #reason(): RdmaError {
    return typeof this.#closedBy === "object" ? this.#closedBy : closedError();
  }
}
