/** Quotes any text as one word for a POSIX shell. */
export function quote(word: string | number): string {
  return `'${String(word).replaceAll("'", `'\\''`)}'`;
}
