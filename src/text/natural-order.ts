const padded = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(16, "0"));

/** Orders the numbers in names by value. It avoids `localeCompare`, which would load ICU's tables. */
export function compareNaturally(one: string, other: string): number {
  const [a, b] = [padded(one), padded(other)];
  return Number(a > b) - Number(a < b);
}
