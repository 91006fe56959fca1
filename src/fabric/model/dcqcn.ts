import type { Packet } from "./packet.js";
import type { RateControl } from "./rate-control.js";
import type { Settings } from "./scenario.js";

const never = Number.POSITIVE_INFINITY;

/**
 * DCQCN cuts its rate when ACKs echo ECN marks, and raises it again on a timer. Its three timers are not events.
 * Their effects are worked out when the rate is next needed, so a flow costs nothing between its packets.
 */
export class Dcqcn implements RateControl {
  #rate = Number.NaN;
  #target = Number.NaN;
  /** An estimate of the share of intervals that had a mark. */
  #alpha = 1;
  #increasesSinceCut = 0;
  #firstEchoNs = never;
  #alphaDueNs = never;
  #hasEchoForAlpha = false;
  /** It is `never` unless a mark has been echoed since the last cut. */
  #cutDueNs = never;
  #increaseDueNs = never;

  constructor(
    private readonly settings: Settings,
    private readonly lineRate: number,
  ) {
    this.#rate = this.#target = lineRate;
  }

  rateAt(now: number): number {
    if (this.#cutDueNs <= now) this.#cut(this.#cutDueNs);
    if (this.#increaseDueNs <= now) this.#increaseUntil(now);
    return this.#rate;
  }

  onAnswer({ marked }: Packet, _nextOffset: number, now: number): void {
    if (!marked) return;
    const { alphaIntervalNs, decreaseIntervalNs } = this.settings;
    if (this.#firstEchoNs === never) {
      this.#firstEchoNs = now;
      this.#alphaDueNs = now + alphaIntervalNs;
    } else {
      this.rateAt(now);
      this.#updateAlphaUntil(now);
      this.#hasEchoForAlpha = true;
    }
    const checksDone = Math.max(0, Math.floor((now - this.#firstEchoNs - 1) / decreaseIntervalNs));
    this.#cutDueNs = this.#firstEchoNs + 1 + (checksDone + 1) * decreaseIntervalNs;
  }

  #cut(ns: number): void {
    const { alwaysClampsTarget, minRate, increaseIntervalNs } = this.settings;
    this.#increaseUntil(ns);
    this.#updateAlphaUntil(ns);
    if (alwaysClampsTarget || this.#increasesSinceCut > 0) this.#target = this.#rate;
    this.#rate = Math.min(this.lineRate, Math.max(minRate, this.#rate * (1 - this.#alpha / 2)));
    this.#increasesSinceCut = 0;
    this.#increaseDueNs = ns + increaseIntervalNs;
    this.#cutDueNs = never;
  }

  #updateAlphaUntil(ns: number): void {
    if (this.#alphaDueNs > ns) return;
    const { alphaGain, alphaIntervalNs } = this.settings;
    const intervals = Math.floor((ns - this.#alphaDueNs) / alphaIntervalNs) + 1;
    const afterFirst = (1 - alphaGain) * this.#alpha + (this.#hasEchoForAlpha ? alphaGain : 0);
    this.#alpha = afterFirst * (1 - alphaGain) ** (intervals - 1);
    this.#hasEchoForAlpha = false;
    this.#alphaDueNs += intervals * alphaIntervalNs;
  }

  #increaseUntil(ns: number): void {
    const { fastRecoverySteps, additiveIncrease, hyperIncrease, increaseIntervalNs } = this.settings;
    for (; this.#increaseDueNs <= ns; this.#increaseDueNs += increaseIntervalNs) {
      const beyondRecovery = this.#increasesSinceCut++ - fastRecoverySteps;
      const step = beyondRecovery < 0 ? 0 : beyondRecovery === 0 ? additiveIncrease : hyperIncrease;
      this.#target = Math.min(this.lineRate, this.#target + step);
      this.#rate = (this.#rate + this.#target) / 2;
      if (this.lineRate - this.#rate < 1) this.#increaseDueNs = never;
    }
  }
}
