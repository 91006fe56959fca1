import type { RateControl } from "./rate-control.js";

/** With PFC alone, a flow sends as fast as its link allows until a switch pauses it. */
export class LineRate implements RateControl {
  constructor(private readonly rate: number) {}

  rateAt(): number {
    return this.rate;
  }

  onAnswer(): void {}
}
