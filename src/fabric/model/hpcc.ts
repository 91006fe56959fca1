import { type Packet, stampLength } from "./packet.js";
import type { PathFacts, RateControl } from "./rate-control.js";
import type { Settings } from "./scenario.js";

/** HPCC sets its rate from the switches' stamps, so that the busiest link of its path is just short of full. */
export class Hpcc implements RateControl {
  #rate = Number.NaN;
  /** Each change starts from this rate, which moves only once in a round trip. */
  #reference = Number.NaN;
  /** How full the busiest link is, smoothed over a round trip. */
  #use = 1;
  #additiveSteps = 0;
  /** An ACK beyond this offset ends the round trip. */
  #marker = 0;
  #stamps: number[] | null = null;

  constructor(
    private readonly settings: Settings,
    private readonly path: PathFacts,
  ) {
    this.#rate = this.#reference = path.lineRate;
  }

  rateAt(): number {
    return this.#rate;
  }

  onAnswer(answer: Packet, nextOffset: number): void {
    const stamps = answer.stamps as number[];
    const endsRoundTrip = answer.offset > this.#marker;
    if (!this.#stamps) this.#stamps = stamps.slice(0, stampLength * this.path.switches);
    else if (endsRoundTrip || this.settings.reactsToEveryAck) {
      this.#measure(this.#stamps, stamps);
      this.#adjust(endsRoundTrip);
    }
    if (endsRoundTrip) this.#marker = Math.max(this.#marker, nextOffset);
  }

  /** Blends the busiest link's use into the estimate, and keeps the new stamps in `old`. */
  #measure(old: number[], fresh: readonly number[]): void {
    const { lineRate, windowBytes, roundTripNs } = this.path;
    let busiest = 0;
    let weight = 0;
    for (let at = 0; at < old.length; at += stampLength) {
      const intervalNs = (fresh[at] as number) - (old[at] as number);
      const sentRate = (((fresh[at + 2] as number) - (old[at + 2] as number)) * 8e9) / intervalNs;
      const queued = Math.min(fresh[at + 3] as number, old[at + 3] as number);
      const use = (sentRate + (queued * lineRate) / windowBytes) / (fresh[at + 1] as number);
      if (intervalNs > 0 && use > busiest) {
        busiest = use;
        weight = Math.min(1, intervalNs / roundTripNs);
      }
      for (let field = at; field < at + stampLength; field++) old[field] = fresh[field] as number;
    }
    this.#use += (busiest - this.#use) * weight;
  }

  #adjust(endsRoundTrip: boolean): void {
    const { targetUse, additiveSteps, additiveIncrease, minRate } = this.settings;
    const scales = this.#use >= targetUse || this.#additiveSteps >= additiveSteps;
    const rate = this.#reference * (scales ? targetUse / this.#use : 1) + additiveIncrease;
    this.#rate = Math.min(this.path.lineRate, Math.max(minRate, rate));
    if (!endsRoundTrip) return;
    this.#reference = this.#rate;
    this.#additiveSteps = scales ? 0 : this.#additiveSteps + 1;
  }
}
