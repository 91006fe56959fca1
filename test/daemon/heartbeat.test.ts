import { expect, test } from "vitest";
import { Heartbeat, tickMs, ticksPerBeat, untilNextTickMs } from "../../src/daemon/links/heartbeat.js";

const times = Array.from({ length: tickMs }, (_, ms) => Date.UTC(2030, 0, 1) + ms);
const delays = times.map(untilNextTickMs);

test("ticks meet on two slots, however early or late a timer fires", () => {
  expect(new Set(times.map((now, at) => (now + delays[at]) % tickMs)).size).toBe(2);
  expect(Math.min(...delays)).toBeGreaterThan(tickMs / 2);
});

test.each([true, false])(
  "silence ends a link within 9 s, and a stall of 4 s does not (dialler: %s)",
  (leads) => {
    const heartbeat = new Heartbeat(leads, () => {});
    let ticks = 1;
    while (heartbeat.tick()) ticks++;
    expect(ticks * Math.max(...delays)).toBeLessThan(9000);
    expect((ticks - 1 - ticksPerBeat) * tickMs).toBeGreaterThan(4000);
  },
);

test("on a healthy link the dialler alone asks, and the listener asks once the dialler is late", () => {
  const asked = { dialler: 0, listener: 0 };
  const dialler = new Heartbeat(true, (beat) => {
    if (beat.echo === null) asked.dialler++;
    listener.onBytes();
    listener.onBeat(beat);
  });
  const listener = new Heartbeat(false, (beat) => {
    if (beat.echo === null) asked.listener++;
    dialler.onBytes();
    dialler.onBeat(beat);
  });
  for (let tick = 0; tick < 30; tick++) expect([dialler.tick(), listener.tick()]).toEqual([true, true]);
  expect(asked).toEqual({ dialler: 10, listener: 0 });
  for (let tick = 0; tick < 4; tick++) listener.tick();
  expect(asked.listener).toBe(1);
});
