import { execFileSync } from "node:child_process";
import { afterEach, expect, test, vi } from "vitest";
import { nameZoneFile } from "../../src/cli/shared/zone-file.js";
import { formatTime, parseTime } from "../../src/text/times.js";

afterEach(() => vi.unstubAllEnvs());

/** Every hour of a leap year, and the second before each. */
const seconds = Array.from({ length: 366 * 24 }, (_, hour) => Date.UTC(2028, 0, 1, hour) / 1000).flatMap(
  (second) => [second - 1, second],
);

test.each([
  "CET-1CEST,M3.5.0,M10.5.0/3",
  "AEST-10AEDT,M10.1.0,M4.1.0/3",
  "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
  "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
  "IST-1GMT0,M10.5.0,M3.5.0/1",
  "AAA3BBB,J60/1:30,300/26",
  "IST-5:30",
  "EST5EDT",
  "Europe/Berlin",
  ":/usr/share/zoneinfo/Europe/Berlin",
])("with TZ=%s, times are shown as date shows them, and read back", (zone) => {
  vi.stubEnv("TZ", zone);
  const input = seconds.map((second) => `@${second}\n`).join("");
  const expected = execFileSync("date", ["-f", "-", "+%F %T"], { input, encoding: "utf8" }).split("\n");
  nameZoneFile();
  const wrong = seconds.filter((second, index) => {
    const shown = formatTime(new Date(second * 1000).toISOString());
    return shown !== expected[index] || (index % 7 === 0 && formatTime(parseTime("-", shown)) !== shown);
  });
  expect(wrong).toEqual([]);
});

test.each([
  ["today", "2026-10-25T23:00:00.000Z"],
  ["yesterday", "2026-10-24T22:00:00.000Z"],
  ["0:15", "2026-10-25T23:15:00.000Z"],
  ["2026-10-25 02:30", "2026-10-25T00:30:00.000Z"],
  ["2026-03-29 02:30", "2026-03-29T01:30:00.000Z"],
])("around a change of the clocks, %s is %s under a zone's name and under its rule", (text, iso) => {
  for (const zone of ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"]) {
    vi.stubEnv("TZ", zone);
    expect(parseTime("--since", text, new Date("2026-10-25T23:30Z"))).toBe(iso);
  }
});
