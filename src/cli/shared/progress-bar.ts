import { formatBytes } from "../../text/units.js";

const redrawMs = 100;

/** One line on stderr that redraws itself, if that is a terminal. */
export class ProgressBar {
  #label = "";
  #start = { at: 0, bytes: 0 };
  #drawnAt: number | undefined;

  /** The label is ASCII, so that its length is its width. */
  update(label: string, bytes: number, size: number | undefined): void {
    if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
    const now = performance.now();
    if (label !== this.#label) [this.#label, this.#start] = [label, { at: now, bytes }];
    else if (now - (this.#drawnAt ?? 0) < redrawMs) return;
    this.#drawnAt = now;
    const seconds = (now - this.#start.at) / 1000;
    const rate = seconds > 0 ? `  ${formatBytes(Math.max(0, bytes - this.#start.bytes) / seconds)}/s` : "";
    const share = size ? Math.min(1, bytes / size) : 0;
    const bar = `[${"#".repeat(Math.round(share * 20)).padEnd(20, "-")}] ${Math.floor(share * 100)}%`;
    const amount = size ? `${bar} of ${formatBytes(size)}` : formatBytes(bytes);
    process.stderr.write(
      `\r${`${label} ${amount}${rate}`.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`,
    );
  }

  clear(): void {
    if (this.#drawnAt !== undefined) process.stderr.write("\r\x1b[K");
    this.#drawnAt = undefined;
  }
}
