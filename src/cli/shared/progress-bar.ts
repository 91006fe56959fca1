import { SingleBar } from "cli-progress";
import { formatBytes } from "../../text/units.js";

/** Shows a transfer on stderr, if that is a terminal. A new label starts a new bar. */
export class ProgressBar {
  #bar: SingleBar | undefined;
  #label: string | undefined;
  #start = { ms: 0, bytes: 0 };

  /** `size` is undefined for a pipe, and then only the count of bytes is shown. */
  update(label: string, bytes: number, size: number | undefined): void {
    if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
    if (label !== this.#label) {
      this.clear();
      this.#label = label;
      this.#bar = new SingleBar({
        format: size ? "{label} [{bar}] {percentage}% of {size}{rate}" : "{label} {bytes}{rate}",
        barsize: 20,
        barCompleteChar: "#",
        clearOnComplete: true,
        // Otherwise the library turns the terminal's line wrapping off, and Ctrl-C would leave it off.
        linewrap: true,
      });
      this.#start = { ms: performance.now(), bytes };
      this.#bar.start(size ?? 0, bytes, { label, size: formatBytes(size ?? 0), ...this.#figures(bytes) });
    }
    this.#bar?.update(bytes, this.#figures(bytes));
  }

  clear(): void {
    this.#bar?.stop();
  }

  #figures(bytes: number) {
    const [moved, seconds] = [bytes - this.#start.bytes, (performance.now() - this.#start.ms) / 1000];
    return { bytes: formatBytes(bytes), rate: moved > 0 ? `  ${formatBytes(moved / seconds)}/s` : "" };
  }
}
