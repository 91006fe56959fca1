export function formatRoundTrip(us: number): string {
  return us < 1000 ? `${us}us` : `${(us / 1000).toFixed(us < 100_000 ? 2 : 0)}ms`;
}

/** By nearest rank, so that each figure is a round trip that took place. */
export function summarise(samplesUs: number[]) {
  const sorted = samplesUs.toSorted((a, b) => a - b);
  const at = (percent: number) => sorted[Math.max(0, Math.ceil((percent * sorted.length) / 100) - 1)] ?? 0;
  return { count: sorted.length, minUs: at(0), medianUs: at(50), p99Us: at(99), maxUs: at(100) };
}
