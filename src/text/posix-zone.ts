// Time zones in the form that POSIX defines for TZ, such as `CET-1CEST,M3.5.0,M10.5.0/3`. Node takes them for UTC.

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;

const name = "(?:[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>)";
const time = String.raw`[+-]?\d{1,3}(?::\d\d?){0,2}`;
const rule = String.raw`(?:J?\d{1,3}|M\d\d?\.[1-5]\.[0-6])(?:/${time})?`;
const zonePattern = new RegExp(`^:?${name}(${time})(?:(${name})(${time})?(?:,(${rule}),(${rule}))?)?$`);

function timeMs(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = text.split(":").map((part) => Math.abs(Number(part)));
  return (text.startsWith("-") ? -1 : 1) * (hours * hourMs + minutes * 60_000 + seconds * 1000);
}

/** `Jn` counts days from 1 and skips 29 February, `n` counts from 0, and `Mm.w.d` is weekday d in week w of month m. */
function dayOfRule(day: string, year: number): number {
  if (day.startsWith("J")) {
    const number = Number(day.slice(1));
    return number < 60 ? Date.UTC(year, 0, number) : Date.UTC(year, 2, number - 59);
  }
  if (!day.startsWith("M")) return Date.UTC(year, 0, Number(day) + 1);
  const [month = 1, week = 1, weekday = 0] = day.slice(1).split(".").map(Number);
  // Week 5 is the last seven days of the month.
  const weekStart = week === 5 ? Date.UTC(year, month, -6) : Date.UTC(year, month - 1, 7 * week - 6);
  return weekStart + ((weekday - new Date(weekStart).getUTCDay() + 7) % 7) * dayMs;
}

function changeMs(change: string, year: number, offsetBefore: number): number {
  const [day = "", clock = "2"] = change.split("/");
  return dayOfRule(day, year) + timeMs(clock) - offsetBefore;
}

/** Returns how far the zone is ahead of UTC at this time, or undefined if `zone` is not in the POSIX form. */
export function posixOffsetMs(zone: string, ms: number): number | undefined {
  // The C library uses the rules of the United States if none are given.
  const [, standardTime, summerName, summerTime, start = "M3.2.0", end = "M11.1.0"] =
    zonePattern.exec(zone) ?? [];
  if (!standardTime) return undefined;
  // POSIX counts hours westwards.
  const standard = -timeMs(standardTime);
  if (!summerName) return standard;
  const summer = summerTime ? -timeMs(summerTime) : standard + hourMs;
  const year = new Date(ms).getUTCFullYear();
  const [from, until] = [changeMs(start, year, standard), changeMs(end, year, summer)];
  const isSummer = from > until ? ms >= from || ms < until : ms >= from && ms < until;
  return isSummer ? summer : standard;
}
