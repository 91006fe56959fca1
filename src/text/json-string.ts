// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what JSON escapes
const needsEscape = /["\\\x00-\x1f\ud800-\udfff]/;

/** What JSON.stringify gives, without its fixed cost where there is nothing to escape. */
export function jsonString(text: string): string {
  return needsEscape.test(text) ? JSON.stringify(text) : `"${text}"`;
}
