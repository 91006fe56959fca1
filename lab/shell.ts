/** One word for a POSIX shell, whatever it holds. */
export function quote(word: string | number): string {
  return `'${String(word).replaceAll("'", `'\\''`)}'`;
}
