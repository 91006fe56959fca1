/** Replaces lone surrogates, which SQLite and JSON would otherwise each repair in a different way. */
export function wellFormed(text: string): string {
  return (text as string & { toWellFormed(): string }).toWellFormed();
}
