import { type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import type { PortCounters } from "../../protocol/api/results.js";

const FRESH_FOR_MS = 500;

/** Callers share a reading, so that no number of them keeps the adapter busy. */
export function sharedReadings(sample: () => Promise<PortSample[]>): () => Promise<PortCounters[]> {
  let reading: Promise<PortCounters[]> | undefined;
  let startedMs = 0;
  let pending = false;
  return () => {
    if (reading && (pending || performance.now() - startedMs < FRESH_FOR_MS)) return reading;
    startedMs = performance.now();
    pending = true;
    reading = sample()
      .then((samples) => samples.map(({ raw: _raw, ...port }) => port))
      .finally(() => {
        pending = false;
      });
    return reading;
  };
}

/** Every RDMA port's counters, at most half a second old. Empty on a machine with no device. */
export const portCounters = sharedReadings(sampleCounters);
