import { createInterface } from "node:readline";
import { escapeControls } from "../../text/display.js";

export const canAsk = () => process.stdin.isTTY && process.stderr.isTTY;

/** Asks a question on the terminal. Anything but yes means no. */
export async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${escapeControls(question)} [y/N] `);
  for await (const line of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(line.trim());
  return false;
}
