import { afterAll, expect, test, vi } from "vitest";
import { clockOf, dayOf } from "../../src/tui/text/format.js";

afterAll(() => vi.unstubAllEnvs());

test("the clock and the day follow a POSIX rule in TZ", () => {
  vi.stubEnv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
  const time = "2026-06-30T22:30:00Z";
  expect([dayOf(time), clockOf(time)]).toEqual(["Wed 1 Jul 2026", "00:30"]);
});
