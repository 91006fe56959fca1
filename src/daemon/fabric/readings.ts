// Reads this node's ports and counters for other nodes, without letting them keep the adapter busy.
import { setTimeout as sleep } from "node:timers/promises";
import { counterDeltas, type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import { readPortFacts } from "../../fabric/inventory/port-facts.js";
import type { Trouble } from "../../protocol/model/fabric.js";

const portsGapMs = 500;
const rateGapMs = 1000;
/** A reading that is older than this would hide a recent rise in a long average. */
const maxRateGapMs = 60_000;

/** Runs `read` at most once in `gapMs`. Callers share the next run, so none gets a reading from before its call. */
function paced<T>(gapMs: number, read: () => Promise<T>): () => Promise<T> {
  let next: Promise<T> | undefined;
  let last: Promise<unknown> = Promise.resolve();
  let startedMs = Number.NEGATIVE_INFINITY;
  return () => {
    next ??= last.then(async () => {
      await sleep(Math.max(0, startedMs + gapMs - performance.now()));
      next = undefined;
      startedMs = performance.now();
      return read();
    });
    last = next.catch(() => {});
    return next;
  };
}

export const readPorts = paced(portsGapMs, () => readPortFacts());

const sample = async () => ({ atMs: performance.now(), ports: await sampleCounters() });
let before: { atMs: number; ports: PortSample[] } | undefined;

/** Returns the trouble counters that are above zero, with their rates. */
export const readTrouble = paced(rateGapMs, async (): Promise<Trouble[]> => {
  if (!before || performance.now() - before.atMs > maxRateGapMs) before = await sample();
  const earlier = before;
  await sleep(Math.max(0, earlier.atMs + rateGapMs - performance.now()));
  before = await sample();
  const seconds = (before.atMs - earlier.atMs) / 1000;
  return before.ports.flatMap((now) => {
    const { device, port } = now;
    const then = earlier.ports.find((other) => other.device === device && other.port === port);
    const rises = then && counterDeltas(then, now).counters;
    return now.counters.flatMap(({ name, trouble, value }, at) => {
      const rise = rises?.[at]?.value ?? null;
      if (!trouble || !value) return [];
      return { device, port, name, value, perSecond: rise && Number((rise / seconds).toPrecision(3)) };
    });
  });
});
