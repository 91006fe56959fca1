import { once, setMaxListeners } from "node:events";
import { messageOf } from "../../errors.js";
import { queuesFor, serveEchoes, type Turns, testPath } from "../../fabric/probes/echo.js";
import type { LoopWatch } from "../../fabric/probes/loop-watch.js";
import { limits } from "../../limits.js";
import type { PortFacts } from "../../protocol/model/fabric.js";
import type { ListeningPort, Probe, ProbeResult, RequestOf } from "../../protocol/wire/fabric.js";
import {
  availability,
  type Connection,
  type ConnectionRequest,
  createListener,
  type Listener,
} from "../../rdma/index.js";

/** What all the sweeps on one node share. */
export interface SeatServices {
  loop: LoopWatch;
  turns: Turns;
  /** How many queue pairs they have open. */
  usage: { connections: number };
}

/** This node's part in one sweep: a listener on each port, and the connections that test its paths. */
export class SweepSeat {
  readonly #listeners: Listener[] = [];
  /** The connection that each listener has accepted. A port is in one test at a time, so a new one replaces it. */
  readonly #accepted = new Map<ListeningPort, Connection>();
  readonly #closed = new AbortController();
  readonly #password: Buffer;
  #ports: ListeningPort[] = [];

  constructor(
    readonly request: RequestOf<"open">,
    readonly coordinator: string,
    private readonly services: SeatServices,
  ) {
    this.#password = Buffer.from(request.sweep, "hex");
    setMaxListeners(limits.fabricPorts, this.#closed.signal);
  }

  async listen(ports: PortFacts[]): Promise<ListeningPort[]> {
    const rdma = availability();
    this.#ports = ports.map((facts) => ({
      ...facts,
      listenPort: null,
      problem: rdma.ok ? null : rdma.message,
    }));
    if (rdma.ok && !this.#closed.signal.aborted)
      await Promise.all(this.#ports.map((port) => this.#listenOn(port)));
    return this.#ports;
  }

  async probe(probe: Probe, timeoutMs: number): Promise<ProbeResult> {
    const { loop, turns, usage } = this.services;
    const { tos, bandwidth } = this.request;
    const { device, port } = probe;
    const localAddress = this.#ports.find((own) => own.device === device && own.port === port)?.address;
    if (!localAddress) return { result: "untested", error: `${device} has no address.` };
    if (usage.connections >= limits.sweepConnections)
      return { result: "untested", error: "A node has too many tests running." };
    const { signal } = this.#closed;
    const password = this.#password;
    usage.connections++;
    try {
      return await testPath(
        { ...probe, localAddress, password, tos, bandwidth, timeoutMs, signal },
        loop,
        turns,
      );
    } finally {
      usage.connections--;
    }
  }

  close(): void {
    this.#closed.abort();
    for (const listener of this.#listeners) listener.close();
    for (const connection of this.#accepted.values()) connection.destroy();
  }

  async #listenOn(port: ListeningPort): Promise<void> {
    if (port.address === null) return;
    const { tos } = this.request;
    const listener = createListener(
      (request) => void this.#accept(port, request),
      tos === null ? {} : { tos },
    );
    // A listener that fails later shows as failed paths.
    this.#listeners.push(listener.on("error", () => {}));
    try {
      await once(listener.listen({ host: port.address }), "listening", { signal: this.#closed.signal });
      port.listenPort = listener.address()?.port ?? null;
    } catch (error) {
      port.problem = messageOf(error).slice(0, 1000);
    }
  }

  async #accept(port: ListeningPort, request: ConnectionRequest): Promise<void> {
    const { loop, usage } = this.services;
    const isInvited = request.privateData.subarray(0, this.#password.length).equals(this.#password);
    if (!isInvited || usage.connections >= limits.sweepConnections) return request.reject();
    this.#accepted.get(port)?.destroy();
    usage.connections++;
    try {
      const connection = await request.accept(queuesFor(this.request.bandwidth));
      this.#accepted.get(port)?.destroy();
      this.#accepted.set(port, connection);
      if (this.#closed.signal.aborted) connection.destroy();
      await serveEchoes(connection, loop);
    } catch {
      // The side that connects reports the failure.
    } finally {
      usage.connections--;
    }
  }
}
