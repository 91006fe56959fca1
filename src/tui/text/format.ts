import { toWallClock } from "../../text/local-time.js";

const twoDigits = (value: number) => String(value).padStart(2, "0");
const weekdays = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export function clockOf(time: string): string {
  const date = toWallClock(time);
  return `${twoDigits(date.getUTCHours())}:${twoDigits(date.getUTCMinutes())}`;
}

export function shortDayOf(time: string): string {
  const date = toWallClock(time);
  return `${date.getUTCDate()} ${months[date.getUTCMonth()]}`;
}

/** This never says "today", which would go stale on a screen that is not redrawn. */
export function dayOf(time: string): string {
  const date = toWallClock(time);
  return `${weekdays[date.getUTCDay()]} ${shortDayOf(time)} ${date.getUTCFullYear()}`;
}

/** The result is at most five columns wide. */
export function formatRtt(us: number | null): string {
  if (us === null) return "";
  if (us < 1000) return `${us}µs`;
  if (us < 9950) return `${(us / 1000).toFixed(1)}ms`;
  if (us < 999_500) return `${Math.round(us / 1000)}ms`;
  return `${Number((us / 1e6).toPrecision(2))}s`;
}

/** The result is at most four columns wide. */
export function formatCount(count: number): string {
  const step = Math.max(0, Math.min(6, Math.floor(Math.log10(count + 0.5) / 3)));
  const scaled = count / 1000 ** step;
  const digits = step > 0 && scaled < 9.95 ? scaled.toFixed(1) : Math.min(999, Math.round(scaled));
  return `${digits}${["", "k", "M", "G", "T", "P", "E"][step]}`;
}

/** Bars that start at zero, and are half high on a steady link. A missing sample is a gap. */
export function sparkline(samples: readonly (number | null)[]): string {
  const known = samples.filter((sample) => sample !== null);
  const highest = Math.max(1, 2 * Math.min(...known), ...known);
  return samples
    .map((sample) => (sample === null ? " " : "▁▂▃▄▅▆▇"[Math.round((sample / highest) * 6)]))
    .join("");
}
