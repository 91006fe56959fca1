import { type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import type { PortCounters } from "../../protocol/api/results.js";

const maxAgeMs = 500;

/** Lets callers share one recent reading, so that the adapter is not kept busy however many of them ask. */
export function sharedReadings(sample: () => Promise<PortSample[]>): () => Promise<PortCounters[]> {
  let reading: Promise<PortCounters[]> | undefined;
  let startedMs = 0;
  let pending = false;
  return () => {
    if (reading && (pending || performance.now() - startedMs < maxAgeMs)) return reading;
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

/** Returns every RDMA port's counters, at most half a second old. The list is empty if there is no device. */
export const portCounters = sharedReadings(sampleCounters);
