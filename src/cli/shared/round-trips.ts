/** Percentiles use the nearest-rank method, so that each figure is a round trip that really took place. */
export function summarise(samplesUs: number[]) {
  const sorted = samplesUs.toSorted((a, b) => a - b);
  const percentile = (percent: number) =>
    sorted[Math.max(0, Math.ceil((percent * sorted.length) / 100) - 1)] ?? 0;
  return {
    count: sorted.length,
    minUs: percentile(0),
    medianUs: percentile(50),
    p99Us: percentile(99),
    maxUs: percentile(100),
  };
}
