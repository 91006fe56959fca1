import { limits } from "../limits.js";
import { escapeControls, hideTokens } from "./display.js";
import { visibleText } from "./terminal-output.js";

/**
 * Returns the line or the frame of a progress bar that the output drew last, or null if it drew nothing. A frame is
 * not laid over the one before it, because programs that count on a terminal's width leave parts of that standing.
 */
export function newestFrame(output: string): string | null {
  for (const frame of output.split(/[\r\n]/).reverse()) {
    const text = visibleText(frame).trim().split("\n").at(-1)?.trim();
    if (!text) continue;
    const characters = Array.from(escapeControls(hideTokens(text).replaceAll("\t", " ")));
    const isLong = characters.length > limits.progressFrameLength;
    return isLong ? `…${characters.slice(1 - limits.progressFrameLength).join("")}` : characters.join("");
  }
  return null;
}
