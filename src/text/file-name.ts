import { escapeControls } from "./display.js";

/** A sender's file name as one plain name: no folder, not hidden, not an option, and nothing unprintable. */
export function safeName(name: string): string {
  const last = name.split(/[/\\]/).findLast((part) => part !== "") ?? "file";
  return Array.from(last, (character) => (escapeControls(character) === character ? character : "_"))
    .join("")
    .replace(/^[.~\s-]/, "_");
}
