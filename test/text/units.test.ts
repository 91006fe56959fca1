import fc from "fast-check";
import { expect, test } from "vitest";
import { formatBytes, formatDuration, parseDurationMs, parseSizeBytes } from "../../src/text/units.js";

const seeded = { seed: 7471, numRuns: 1000 };
/** Spread over every order of magnitude, and dense at the edges between units. */
const around = (...edges) =>
  fc.oneof(
    fc.double({ min: 0, max: 40, noNaN: true }).map((power) => Math.floor(2 ** power)),
    fc.tuple(fc.constantFrom(...edges), fc.integer({ min: -60, max: 60 })).map(([edge, off]) => edge + off),
  );

test.each(
  Object.entries({ "500ms": 500, 30: 30_000, "1.5h": 5_400_000, ".5": 500, " 7 D ": 604_800_000, 0: 0 }),
)("the duration %j is %i ms", (text, ms) => expect(parseDurationMs(text)).toBe(ms));

test("a duration's unit may be spelt out", () => {
  expect(["5 minutes", "1 hour", "2 Days"].map(parseDurationMs)).toEqual([300_000, 3_600_000, 172_800_000]);
});

test.each(["1h30m", "1h 30m", "1 hour 30 minutes", "1H29M60S", "1h 1799s 1000ms"])(
  "%j is an hour and a half",
  (text) => expect(parseDurationMs(text)).toBe(5_400_000),
);

test.each([
  "1h -5m",
  "1h and",
  "1 30m",
  "",
  "s",
  "-1s",
  "-0",
  "1e3",
  "1,5h",
  "5 moons",
  "1h30",
  "1:30",
  "1.2.3s",
  "0x10",
  "Infinity",
  "9999999999999999d",
])("%j is not a duration", (text) =>
  expect(() => parseDurationMs(text)).toThrow(/not a duration: write 500ms/),
);

test.each(Object.entries({ 4096: 4096, "500MB": 5e8, "2GiB": 2 ** 31, "2g": 2 ** 31, "1.5 kib": 1536 }))(
  "the size %j is %i bytes",
  (text, bytes) => expect(parseSizeBytes(text)).toBe(bytes),
);

test.each(["", "GiB", "-1", "1,024", "1Gbit", "1ib", "1.2.3k", "1e3", "2 GB free", "99999999TiB"])(
  "%j is not a size",
  (text) => {
    expect(() => parseSizeBytes(text)).toThrow(/not a size/);
  },
);

const msPerUnit = { ms: 1, "": 1000, s: 1000, m: 6e4, h: 36e5, d: 864e5 };
const bytesPerUnit = {
  ...{ "": 1, b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12 },
  ...{ k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 },
  ...{ kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30, tib: 2 ** 40 },
};

test.each([
  ["duration", parseDurationMs, msPerUnit],
  ["size", parseSizeBytes, bytesPerUnit],
])("every spelling of a %s has the right value, or is refused as too large", (name, parse, units) => {
  const amount = fc.stringMatching(/^(\d{1,4}|\d{1,16}|\d{0,4}\.\d{1,16}|\d{1,16}\.\d{1,16})$/);
  const unit = fc.mixedCase(fc.constantFrom(...Object.keys(units)));
  const [gap, padding] = [fc.constantFrom("", " "), fc.constantFrom("", " ", "\t", "\u00a0")];
  const property = fc.property(amount, gap, unit, padding, (amount, gap, unit, padding) => {
    const text = padding + amount + gap + unit + padding;
    const value = Math.round(Number(amount) * units[unit.toLowerCase()]);
    if (Number.isSafeInteger(value)) expect(parse(text)).toBe(value);
    else expect(() => parse(text)).toThrow(`is not a ${name}`);
  });
  fc.assert(property, { ...seeded, numRuns: 5000 });
});

test.each([
  ["duration", parseDurationMs],
  ["size", parseSizeBytes],
])("a stray character anywhere in a %s is refused, not skipped", (name, parse) => {
  const stray = fc.constantFrom(..."-+,;:_/xz%");
  const property = fc.property(
    fc.stringMatching(/^\d{1,4}(\.\d)?m?$/),
    stray,
    fc.nat(7),
    (text, stray, index) => {
      expect(() => parse(text.slice(0, index) + stray + text.slice(index))).toThrow(
        `is not a ${name}: write`,
      );
    },
  );
  fc.assert(property, seeded);
});

test("sizes and durations are shown briefly", () => {
  expect([0, 1023, 1536, 2 ** 20, 2 ** 31].map(formatBytes)).toEqual([
    "0 B",
    "1023 B",
    "1.5 KiB",
    "1 MiB",
    "2 GiB",
  ]);
  expect([0, 250, 1500, 65_300, 3_599_900, 400 * 864e5].map(formatDuration)).toEqual([
    "0ms",
    "250ms",
    "1.5s",
    "1m 5s",
    "1h",
    "400d",
  ]);
});

test("a formatted duration reads back to within 5%, and never shows a count such as 60s", () => {
  const property = fc.property(around(1000, 6e4, 36e5, 864e5), (ms) => {
    const parts = formatDuration(ms).split(" ");
    expect(Math.abs(parts.reduce((sum, part) => sum + parseDurationMs(part), 0) - ms)).toBeLessThanOrEqual(
      ms / 20,
    );
    for (const part of parts) expect(part).not.toMatch(/^(1000ms|60s|60m|24h)$/);
  });
  fc.assert(property, seeded);
});

test("a formatted size reads back to within 5%", () => {
  const property = fc.property(around(2 ** 10, 2 ** 20, 2 ** 30), (bytes) => {
    expect(Math.abs(parseSizeBytes(formatBytes(bytes)) - bytes)).toBeLessThanOrEqual(bytes / 20);
  });
  fc.assert(property, seeded);
});
