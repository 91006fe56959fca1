import { percentile } from "../table.js";
import { payload, stepOf, wantsAnswer } from "./payload.js";

export const messagesInFlight = 256;
const silenceMs = 120_000;

export interface Latency {
  p50: number;
  p99: number;
}

/** The receiving end. It throws unless every message comes once, whole and in order. */
export function receiver(answer: (text: string) => void): (text: string) => void {
  let expected = 1;
  return (text) => {
    const asks = wantsAnswer(text);
    if (text !== payload(expected, asks)) throw new Error(`Step ${expected} was due, and "${text}" came.`);
    expected++;
    if (asks) answer(text);
  };
}

/** The sending end, which holds the one clock. Its receivers' answers go to `onAnswer`. */
export class Sender {
  /** How many messages it has sent. */
  step = 0;
  #awaited: { step: number; missing: number; resolve(at: number): void } | undefined;

  constructor(
    private readonly send: (text: string) => Promise<unknown>,
    private readonly receivers = 1,
  ) {}

  readonly onAnswer = (text: string): void => {
    const awaited = this.#awaited;
    if (stepOf(text) !== awaited?.step || awaited.missing === 0)
      throw new Error(`Nobody asked for "${text}".`);
    if (--awaited.missing === 0) awaited.resolve(performance.now());
  };

  /** Measures the microseconds from a send to its last answer, with one message under way at a time. */
  async latency(count: number, keepGoing = () => false): Promise<Latency> {
    const times: number[] = [];
    while (times.length < count || keepGoing()) {
      const answered = this.#answerTo(this.step + 1);
      const text = payload(++this.step, true);
      const began = performance.now();
      const [, at] = await Promise.all([this.send(text), answered]);
      times.push((at - began) * 1000);
    }
    return { p50: percentile(times, 50), p99: percentile(times, 99) };
  }

  /** Sends `count` messages, and returns the seconds until all are acknowledged and delivered. */
  async flood(count: number): Promise<number> {
    const last = this.step + count;
    const worker = async () => {
      while (this.step < last) await this.send(payload(++this.step, this.step === last));
    };
    const began = performance.now();
    const answered = this.#answerTo(last);
    await Promise.all([answered, ...Array.from({ length: messagesInFlight }, worker)]);
    return (performance.now() - began) / 1000;
  }

  #answerTo(step: number): Promise<number> {
    return new Promise((resolve, reject) => {
      let seen = this.step;
      const watch = setInterval(() => {
        if (seen === this.step) reject(new Error(`Step ${step} never arrived.`));
        seen = this.step;
      }, silenceMs).unref();
      const done = (at: number) => {
        clearInterval(watch);
        resolve(at);
      };
      this.#awaited = { step, missing: this.receivers, resolve: done };
    });
  }
}
