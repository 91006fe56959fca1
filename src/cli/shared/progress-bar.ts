import { SingleBar } from "cli-progress";
import { formatBytes } from "../../text/units.js";

/** Shows progress on stderr, if that is a terminal. A new label starts a new bar. */
export class ProgressBar {
  #bar: SingleBar | undefined;
  #label: string | undefined;
  #start = { ms: 0, bytes: 0 };

  /** `size` is undefined for a pipe, and then only the count of bytes is shown. */
  update(label: string, bytes: number, size: number | undefined): void {
    if (label !== this.#label) this.#start = { ms: performance.now(), bytes };
    const format = size ? "{label} [{bar}] {percentage}% of {size}{rate}" : "{label} {bytes}{rate}";
    this.#draw(label, format, bytes, size ?? 0, { size: formatBytes(size ?? 0), ...this.#figures(bytes) });
  }

  /** Shows a count of things, whose total may change. */
  count(label: string, done: number, total: number): void {
    this.#draw(label, "{label} [{bar}] {value} of {known}", done, Math.max(1, total), {
      known: total || "?",
    });
  }

  clear(): void {
    this.#bar?.stop();
  }

  #draw(label: string, format: string, value: number, total: number, figures: object): void {
    if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
    if (label !== this.#label) {
      this.clear();
      this.#label = label;
      this.#bar = new SingleBar({
        format,
        barsize: 20,
        barCompleteChar: "#",
        clearOnComplete: true,
        // Otherwise the library turns the terminal's line wrapping off, and Ctrl-C would leave it off.
        linewrap: true,
      });
      this.#bar.start(total, value, { label, ...figures });
    }
    this.#bar?.setTotal(total);
    this.#bar?.update(value, figures);
  }

  #figures(bytes: number) {
    const [moved, seconds] = [bytes - this.#start.bytes, (performance.now() - this.#start.ms) / 1000];
    return { bytes: formatBytes(bytes), rate: moved > 0 ? `  ${formatBytes(moved / seconds)}/s` : "" };
  }
}
