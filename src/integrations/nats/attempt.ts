import { type JetStreamClient, type JetStreamManager, jetstream } from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { type Client, connect } from "../../client/index.js";
import type { BridgeLogger } from "./logger.js";
import type { StreamResources, StreamSetup } from "./stream.js";
import type { SharedRoom } from "./subjects.js";

export const requestTimeoutMs = 5000;

/** One attempt to export or import one room. It starts from what NATS has recorded, and any error ends it. */
export interface Attempt extends StreamResources {
  shared: SharedRoom;
  /** The attempt's own connection to the daemon. It never reconnects. */
  daemon: Client;
  jetstream: JetStreamClient;
  manager: JetStreamManager;
  logger: BridgeLogger;
  /** Aborted when the connection to the daemon or to NATS is lost. */
  signal: AbortSignal;
  /** Call this after each success, so that the end of an outage is logged. */
  onProgress(): void;
}

interface Services {
  /** The daemon's socket. */
  socket: string;
  nats: NatsConnection;
  manager: JetStreamManager;
  setup: StreamSetup;
  logger: BridgeLogger;
}

/** Gives each attempt its connections, and ends it as soon as one of them is lost. */
export class AttemptRunner {
  private readonly running = new Set<AbortController>();

  constructor(private readonly services: Services) {}

  async run(
    shared: SharedRoom,
    work: (attempt: Attempt) => Promise<void>,
    onProgress: () => void,
  ): Promise<void> {
    const { socket, nats, manager, setup, logger } = this.services;
    const daemon = await connect({ socket });
    const controller = new AbortController();
    const { signal } = controller;
    const aborted = new Promise<never>((_, reject) => {
      signal.addEventListener("abort", () => {
        // If the client reconnected, a later import could overtake the ones that failed.
        daemon.close();
        reject(signal.reason);
      });
    });
    daemon.on("disconnect", (reason) => controller.abort(reason));
    this.running.add(controller);
    const context = {
      shared,
      daemon,
      jetstream: jetstream(nats, { timeout: requestTimeoutMs }),
      manager,
      logger,
      signal,
      onProgress,
    };
    try {
      await Promise.race([
        aborted,
        setup.prepare(shared).then((resources) => work({ ...context, ...resources })),
      ]);
    } finally {
      this.running.delete(controller);
      controller.abort();
    }
  }

  abortAll(reason: Error): void {
    for (const controller of this.running) controller.abort(reason);
  }
}
