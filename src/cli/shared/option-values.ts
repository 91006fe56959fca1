// Checks and conversions for option values. Each throws a usage error that names the option.
import { usageError } from "../../command-line.js";
import { longestTimerMs } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { parseDurationMs } from "../../text/units.js";

export function rejectCombination(options: Record<string, unknown>, ...names: string[]): void {
  const [first, second] = names.filter((name) => options[name] !== undefined);
  if (second) throw usageError(`--${first} and --${second} do not go together. Choose one.`);
}

export function rejectEmpty(flag: string, text: string | undefined): void {
  if (text === "") throw usageError(`${flag} is empty. Is a shell variable unset?`);
}

export function parseInteger(flag: string, text: string, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const range = max === Number.MAX_SAFE_INTEGER ? `from ${min} up` : `from ${min} to ${max}`;
  throw usageError(`${flag} takes a whole number ${range}, not ${quoted(text)}.`);
}

/** A duration that is short enough for one Node timer. */
export function parseTimerMs(flag: string, text: string, minMs = 1): number {
  const ms = parseDurationMs(text);
  if (ms >= minMs && ms <= longestTimerMs) return ms;
  throw usageError(`${flag} takes a duration from ${minMs}ms to 24d, not ${quoted(text)}.`);
}
