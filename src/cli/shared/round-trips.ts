import { nearestRank } from "../../text/percentile.js";

/** Percentiles use the nearest-rank method, so that each figure is a round trip that really took place. */
export function summarise(samplesUs: number[]) {
  const sorted = samplesUs.toSorted((a, b) => a - b);
  const percentile = (percent: number) => nearestRank(sorted, percent) ?? 0;
  return {
    count: sorted.length,
    minUs: percentile(0),
    medianUs: percentile(50),
    p99Us: percentile(99),
    maxUs: percentile(100),
  };
}
