import { ChatError } from "../errors.js";
import { quoted } from "./display.js";
import { fromWallClock, toWallClock } from "./local-time.js";
import { parseDurationMs } from "./units.js";

const clock = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?`;
const datePattern = new RegExp(
  String.raw`^(\d{4})-(\d\d)-(\d\d)(?:[t ]${clock} ?(z|utc|[+-]\d\d(?::?\d\d)?)?)?$`,
);
const clockPattern = new RegExp(`^${clock}$`);

const localDay = (date: Date, daysBack = 0) =>
  new Date(toWallClock(date).getTime() - daysBack * 86_400_000).toISOString().slice(0, 10);

/** Formats a time in the local zone, to the second, in a form that --since accepts. */
export function formatTime(iso: string): string {
  return toWallClock(iso).toISOString().slice(0, -5).replace("T", " ");
}

function offsetOf(zone: string): string {
  return zone === "z" || zone === "utc"
    ? "Z"
    : `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : "00"}`;
}

function dateMs(text: string): number {
  const [, year, month, day, hour = "0", minute = "00", second = "00", fraction = "", zone] =
    datePattern.exec(text) ?? [];
  // Date would silently turn the 30th of February into a day in March.
  if (new Date(`${year}-${month}-${day}T00:00Z`).getUTCDate() !== Number(day)) return Number.NaN;
  const time = `${hour.padStart(2, "0")}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}`;
  const ms = Date.parse(`${year}-${month}-${day}T${time}${offsetOf(zone ?? "z")}`);
  return zone ? ms : fromWallClock(ms);
}

/** A number with no unit counts seconds before now, unless it looks like a date or a Unix time. */
function numberMs(text: string, now: Date): number {
  if (/^(19|20)\d{6}$/.test(text)) return dateMs(text.replace(/(....)(..)(..)/, "$1-$2-$3"));
  if (/^1\d{9}(\.|$)/.test(text)) return Number(text) * 1000;
  // These may be a date with the year last, a date with a time, or a Unix time in smaller units.
  if (/^([0-3]\d[0-3]\d20[2-9]\d$|[12]\d{9})/.test(text)) return Number.NaN;
  return now.getTime() - Number(text) * 1000;
}

function timeMs(text: string, now: Date): number {
  if (text === "now") return now.getTime();
  if (text === "today") return dateMs(localDay(now));
  if (text === "yesterday") return dateMs(localDay(now, 1));
  if (/^\d+(\.\d+)?$/.test(text)) return numberMs(text, now);
  if (/^@\d+(\.\d+)?$/.test(text)) return Number(text.slice(1)) * 1000;
  if (clockPattern.test(text)) return dateMs(`${localDay(now)} ${text}`);
  if (datePattern.test(text)) return dateMs(text);
  try {
    return now.getTime() - parseDurationMs(text.replace(/\sago$/, ""));
  } catch {
    return Number.NaN;
  }
}

/** Converts a date, a time or a duration before now to ISO 8601. A time with no zone is local. */
export function parseTime(flag: string, text: string | undefined, now = new Date()): string | undefined {
  if (text === undefined) return undefined;
  const ms = timeMs(text.trim().toLowerCase(), now);
  if (ms < Date.UTC(10_000, 0)) return new Date(Math.max(0, ms)).toISOString();
  throw new ChatError(
    "invalid",
    `${flag} takes a time, not ${quoted(text)}. Write 2h, 7d, 14:30, yesterday, 2026-12-25, 2026-12-25T10:00Z, or @1798192800 for a Unix time.`,
  );
}

/** Converts a date or a time that is still to come to ISO 8601. Unlike `parseTime`, it takes no duration. */
export function parseFutureTime(flag: string, typed: string, now = new Date()): string {
  const text = typed
    .trim()
    .toLowerCase()
    .replace(/^today\b/, () => localDay(now))
    .replace(/^tomorrow\b/, () => localDay(now, -1));
  const isTime = clockPattern.test(text) || datePattern.test(text) || /^@\d+(\.\d+)?$/.test(text);
  const ms = isTime ? timeMs(text, now) : Number.NaN;
  if (!(ms < Date.UTC(10_000, 0))) {
    throw new ChatError(
      "invalid",
      `${flag} takes a time, not ${quoted(typed)}. Write 14:30, "tomorrow 09:00", 2026-12-25T10:00Z, or @1798192800 for a Unix time. For a duration, use --in.`,
    );
  }
  if (ms > now.getTime()) return new Date(ms).toISOString();
  const hint = clockPattern.test(text) ? ` For the next day, write "tomorrow ${text}".` : "";
  throw new ChatError(
    "invalid",
    `${quoted(typed)} is in the past, because it is now ${formatTime(now.toISOString())}.${hint}`,
  );
}
