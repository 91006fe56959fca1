/** Returns the nearest rank of values that are sorted from the lowest, or undefined if there are none. */
export function nearestRank(sorted: ArrayLike<number>, percent: number): number | undefined {
  return sorted[Math.max(0, Math.ceil((percent * sorted.length) / 100) - 1)];
}
