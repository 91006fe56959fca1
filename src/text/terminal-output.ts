// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding control characters is this file's job

import { escapeControls } from "./display.js";

/** Colour and erase-in-line sequences. Job logs are full of them, and read best without them. */
const styleSequences = /\x1b\[[0-9;:]*[mK]/g;

/** Splits a message into lines that are safe to print. A progress bar redrawn with bare CRs shows its last state. */
export function readableLines(text: string): string[] {
  return text
    .replace(styleSequences, "")
    .split("\n")
    .map((line) => line.split("\r").findLast((state) => state !== "") ?? "")
    .map((line) => line.split("\t").map(escapeControls).join("\t"));
}

/** Returns the text that a reader sees, which is what searches, patterns and mentions are matched against. */
export function visibleText(text: string): string {
  return readableLines(text).join("\n");
}
