/** Counts a swap of two neighbouring characters as one edit. */
function editDistance(a: string, b: string): number {
  let earlier: number[] = [];
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      const substitution = (row[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? (earlier[j - 2] ?? 0) + 1 : substitution;
      next.push(Math.min(substitution, swap, (row[j] ?? 0) + 1, (next[j - 1] ?? 0) + 1));
    }
    [earlier, row] = [row, next];
  }
  return row[b.length] ?? 0;
}

/**
 * Returns the candidate that the word is most likely a mistake for, or undefined if none is close. A candidate is
 * close if it starts with the word, or if at most a third of the word, and at most three characters, are wrong.
 */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = word.toLowerCase();
  const allowed = Math.min(3, Math.floor(typed.length / 3));
  let best: string | undefined;
  let bestDistance = allowed + 1;
  let completion: string | undefined;
  for (const candidate of candidates) {
    const name = candidate.toLowerCase();
    if (typed.length >= 3 && name.startsWith(typed)) completion ??= candidate;
    if (Math.abs(name.length - typed.length) >= bestDistance) continue;
    const distance = editDistance(typed, name);
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best ?? completion;
}
