// What the commands that keep showing counters have in common.
import { usageError } from "../../command-line.js";
import type { OptionValues } from "./command.js";
import { parseInteger, parseTimerMs } from "./option-values.js";
import { print, stdoutIsTerminal, writeBytes } from "./output.js";

const clearScreen = Buffer.from("\x1b[H\x1b[J");

export function watchOptions(interval: string) {
  return {
    watch: { short: "w", help: "Keep showing the counters, with their rates." },
    interval: { value: "T", help: `With --watch, read them this often (default: ${interval}).` },
    count: { value: "N", short: "c", help: "With --watch, stop after N readings." },
  } as const;
}

export function parseWatch(options: OptionValues<ReturnType<typeof watchOptions>>, interval: string) {
  const misplaced = (["interval", "count"] as const).find((name) => options[name] !== undefined);
  if (misplaced && !options.watch) throw usageError(`--${misplaced} needs --watch.`);
  const unlimited = options.watch ? Number.POSITIVE_INFINITY : 1;
  return {
    intervalMs: parseTimerMs("--interval", options.interval ?? interval, 100),
    readings: options.count === undefined ? unlimited : parseInteger("--count", options.count, 1),
  };
}

/** On a terminal, each reading replaces the one before. `shown` is how many there have been. */
export function startFrame(shown: number): void {
  if (stdoutIsTerminal() && process.env.TERM !== "dumb") writeBytes(clearScreen);
  else if (shown > 0) print("");
  print(new Date().toISOString());
}
