import type { JetStreamClient, JetStreamManager } from "@nats-io/jetstream";
import type { Client } from "../../client/index.js";
import type { Log } from "./log.js";
import type { Prepared } from "./stream.js";
import type { Share } from "./subjects.js";

/** One try at one direction of one room. It starts from what NATS has on record, and any fault ends it. */
export interface Route extends Prepared {
  share: Share;
  /** A connection of its own, which never redials. */
  daemon: Client;
  jetstream: JetStreamClient;
  manager: JetStreamManager;
  log: Log;
  /** Aborted when the daemon or the NATS server is lost. */
  signal: AbortSignal;
  /** To be called on progress. */
  working(): void;
}
