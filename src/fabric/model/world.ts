import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { Random } from "../../random.js";
import type { Flow } from "./flow.js";
import { type Mode, modes } from "./modes.js";
import { Packet } from "./packet.js";
import type { Port } from "./port.js";
import type { Settings } from "./scenario.js";
import { Timeline } from "./timeline.js";

/** Where a real adapter counts the same thing, the name is the one that `rdma-chat counters` shows. */
export class Counters {
  linkTransmissions = 0;
  pausesSent = 0;
  ecnMarks = 0;
  retransmits = 0;
  naksReceived = 0;
  /** Packets that a link lost. */
  receiveErrors = 0;
  /** Packets that a switch had no room for. */
  receiveDiscards = 0;
  retriesExceeded = 0;
  /** Payload that receivers took in order. */
  deliveredBytes = 0;
  peakQueueBytes = 0;
}

/** What can happen to a flow that is being traced. */
export interface Tracer {
  onPacket(
    what:
      | "sent"
      | "sent again"
      | "queued"
      | "marked"
      | "lost"
      | "dropped"
      | "received"
      | "out of order"
      | "repeated"
      | "answered",
    packet: Packet,
    port: Port,
  ): void;
  onFlow(what: "timed out" | "gave up" | "finished", flow: Flow): void;
  onPause(port: Port, priority: number, paused: boolean): void;
}

/** What every part of one simulation shares. */
export class World {
  readonly timeline = new Timeline();
  readonly counters = new Counters();
  readonly mode: Mode;
  readonly random: Random;
  tracer: Tracer | null = null;
  /** The port whose queue was the deepest. */
  deepestPort: Port | null = null;
  /** How many packets there have ever been at once. */
  packetsMade = 0;
  #spare: Packet | null = null;

  constructor(
    readonly settings: Settings,
    seed: number,
  ) {
    this.mode = modes[settings.mode];
    this.random = new Random(seed);
  }

  newPacket(): Packet {
    const packet = this.#spare;
    if (packet !== null) {
      this.#spare = packet.next as Packet | null;
      return packet;
    }
    if (++this.packetsMade <= limits.modelPacketsInFlight) return new Packet();
    const most = limits.modelPacketsInFlight.toLocaleString("en-US");
    throw new ChatError(
      "too_large",
      `The fabric would hold over ${most} packets at once. Use smaller buffers or shorter links.`,
    );
  }

  discard(packet: Packet): void {
    packet.flow = packet.path = null;
    packet.next = this.#spare;
    this.#spare = packet;
  }

  /** Discards a packet that did not get through. */
  lose(packet: Packet, how: "lost" | "dropped", port: Port): void {
    const flow = packet.flow as Flow;
    this.counters[how === "lost" ? "receiveErrors" : "receiveDiscards"]++;
    flow.tracer?.onPacket(how, packet, port);
    flow.watchForTimeouts();
    this.discard(packet);
  }
}
