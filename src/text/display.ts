// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding control characters is this file's job

/** Colours and erase-in-line: what job logs are full of, and what reads best when left out. */
const styling = /\x1b\[[0-9;:]*[mK]/g;
/** C0, DEL, C1, the Unicode line breaks, and every mark that changes the direction of text. */
const active = /[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

function visible(character: string): string {
  const code = character.charCodeAt(0);
  if (code < 0x20 || code === 0x7f) return `^${String.fromCharCode(code ^ 0x40)}`;
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** One line that a terminal only prints. For names, and for anything quoted in an error. */
export function escapeControls(text: string): string {
  return text.replace(active, visible);
}

/** A message as inert lines. Of a progress bar redrawn with bare CRs, the last state stays. */
export function readableLines(text: string): string[] {
  return text
    .replace(styling, "")
    .split("\n")
    .map((line) => line.split("\r").findLast((state) => state !== "") ?? "")
    .map((line) => line.split("\t").map(escapeControls).join("\t"));
}

/** A user's words inside an error message: short, inert and in quotes. */
export function quoted(text: string): string {
  return `"${escapeControls(text.length > 80 ? `${text.slice(0, 80).replace(/\p{Cs}$/u, "")}…` : text)}"`;
}
