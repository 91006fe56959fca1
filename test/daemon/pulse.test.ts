import { expect, test } from "vitest";
import { tickMs, untilNextTickMs } from "../../src/daemon/links/pulse.js";

test("ticks meet on eight slots, and four of them stay within 10 s, however early or late a timer fires", () => {
  const times = Array.from({ length: tickMs }, (_, ms) => Date.UTC(2030, 0, 1) + ms);
  const delays = times.map(untilNextTickMs);
  expect(new Set(times.map((now, at) => (now + delays[at]) % tickMs)).size).toBe(8);
  expect(Math.min(...delays)).toBeGreaterThan(0.85 * tickMs);
  expect(4 * Math.max(...delays)).toBeLessThan(9000);
});
