import type { Packet } from "./packet.js";

/** What a sender knows of its path before it starts. */
export interface PathFacts {
  lineRate: number;
  roundTripNs: number;
  windowBytes: number;
  switches: number;
}

/** How one flow chooses its rate. Each mode implements this. */
export interface RateControl {
  /** `now` never goes back from one call to the next. */
  rateAt(now: number): number;
  /** `nextOffset` is the first byte that the sender has yet to send. */
  onAnswer(answer: Packet, nextOffset: number, now: number): void;
}
