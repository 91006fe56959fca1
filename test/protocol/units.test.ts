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

test.each(["", "s", "-1s", "1e3", "1,5h", "5 minutes", "0x10", "Infinity", "9999999999999999d"])(
  "%j is no duration",
  (text) => expect(() => parseDurationMs(text)).toThrow(/not a duration: write 500ms/),
);

test.each(Object.entries({ 4096: 4096, "500MB": 5e8, "2GiB": 2 ** 31, "2g": 2 ** 31, "1.5 kib": 1536 }))(
  "the size %j is %i bytes",
  (text, bytes) => expect(parseSizeBytes(text)).toBe(bytes),
);

test.each(["", "GiB", "-1", "1,024", "1Gbit", "99999999TiB"])("%j is no size", (text) => {
  expect(() => parseSizeBytes(text)).toThrow(/not a size/);
});

test("a whole number of any unit is exact", () => {
  const unit = fc.constantFrom(...Object.entries({ ms: 1, "": 1000, s: 1000, m: 6e4, h: 36e5, d: 864e5 }));
  const property = fc.property(fc.nat(1e6), unit, (count, [name, ms]) => {
    expect(parseDurationMs(count + name)).toBe(count * ms);
  });
  fc.assert(property, seeded);
});

test("a duration on show reads back to within 5%, and no unit is full", () => {
  const property = fc.property(around(1000, 6e4, 36e5, 864e5), (ms) => {
    const parts = formatDuration(ms).split(" ");
    expect(Math.abs(parts.reduce((sum, part) => sum + parseDurationMs(part), 0) - ms)).toBeLessThanOrEqual(
      ms / 20,
    );
    for (const part of parts) expect(part).not.toMatch(/^(1000ms|60s|60m|24h)$/);
  });
  fc.assert(property, seeded);
});

test("a size on show reads back to within 5%", () => {
  const property = fc.property(around(2 ** 10, 2 ** 20, 2 ** 30), (bytes) => {
    expect(Math.abs(parseSizeBytes(formatBytes(bytes)) - bytes)).toBeLessThanOrEqual(bytes / 20);
  });
  fc.assert(property, seeded);
});
