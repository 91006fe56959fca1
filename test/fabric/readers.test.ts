import { expect, onTestFinished, test, vi } from "vitest";
import { Backoff, type Outcome } from "../../src/fabric/inventory/backoff.js";
import { ReaderPool } from "../../src/fabric/inventory/reader-pool.js";
import { type Reader, startShellReader } from "../../src/fabric/inventory/reader-process.js";
import { limits } from "../../src/limits.js";
import { FakeMachine } from "./machine.js";

function fakeTime() {
  vi.useFakeTimers({ toFake: ["performance", "setTimeout", "setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
}

/** A pool whose readers never return from a path that contains "stuck", and then outlive being stopped. */
function poolWithStuckDriver() {
  fakeTime();
  const alive = new Set<Reader>();
  const releases: (() => void)[] = [];
  const pool = new ReaderPool(() => {
    let stuck = false;
    let end = () => {};
    const reader: Reader = {
      read(path) {
        stuck = path.includes("stuck");
        return stuck ? new Promise(() => {}) : Promise.resolve({ text: path });
      },
      stop: () => (stuck ? void releases.push(end) : end()),
      ended: new Promise((resolve) => {
        end = () => {
          alive.delete(reader);
          resolve();
        };
      }),
    };
    alive.add(reader);
    return reader;
  });
  const read = async (...paths: string[]) => {
    const outcomes = Promise.all(paths.map((path) => pool.read(path)));
    await vi.advanceTimersByTimeAsync(60_000);
    return outcomes;
  };
  return { pool, alive, releases, read };
}

const numbered = (count: number, name: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => name(index));

test("one reader does every quick read, and ends when there are no more", async () => {
  const { pool, alive } = poolWithStuckDriver();
  await Promise.all(numbered(50, (index) => `/${index}/state`).map((path) => pool.read(path)));
  expect(alive.size).toBe(1);
  await vi.advanceTimersByTimeAsync(limits.readerIdleMs);
  expect(alive.size).toBe(0);
});

test("a file that is stuck in its driver holds one reader, however often it is asked for", async () => {
  const { alive, read } = poolWithStuckDriver();
  for (let round = 0; round < 10; round++)
    expect(await read("/port/stuck", "/port/fine")).toEqual(["hung", { text: "/port/fine" }]);
  expect(alive.size).toBe(1);
});

test("a folder of stuck files holds few readers, spares other folders, and recovers with its driver", async () => {
  const { alive, releases, read } = poolWithStuckDriver();
  const outcomes = await read(...numbered(20, (index) => `/counters/stuck${index}`), "/gids/0");
  expect(outcomes.pop()).toEqual({ text: "/gids/0" });
  expect(new Set(outcomes)).toEqual(new Set(["hung", "skipped"]));
  expect(alive.size).toBe(limits.readersPerFolder);
  for (const release of releases) release();
  await vi.advanceTimersByTimeAsync(0);
  expect(await read("/counters/fine")).toEqual([{ text: "/counters/fine" }]);
});

test("stuck readers are limited over all folders", async () => {
  const { alive, read } = poolWithStuckDriver();
  const outcomes = await read(...numbered(limits.adapterReaders + 5, (index) => `/${index}/stuck`));
  expect(outcomes.filter((outcome) => outcome === "skipped")).toHaveLength(5);
  expect(alive.size).toBe(limits.adapterReaders);
});

test.each([
  ["/bin/sh", "/bin/sh"],
  ["bash, which is RHEL's sh", "/bin/bash"],
  ["no shell at all", "/nonexistent/sh"],
])("with %s, files are read exactly, and a failure is told from an absence", async (_, shell) => {
  const odd = "a $(name) *\\ 'x'";
  const text = "+one\\n %s\npresent\n\nabsent";
  const { sysfs } = new FakeMachine().write("", { [odd]: text, "folder/file": 1 });
  const pool = new ReaderPool(() => startShellReader(shell));
  const names = [odd, "folder", "missing", "folder/file"];
  expect(await Promise.all(names.map((name) => pool.read(`${sysfs}/${name}`)))).toEqual([
    { text },
    "failed",
    "absent",
    { text: "1" },
  ]);
});

/** Reads a source every second for `seconds`, and returns the seconds at which it was really tried. */
async function attemptsOver(seconds: number, outcomeAt: (second: number) => Outcome): Promise<number[]> {
  fakeTime();
  const backoff = new Backoff();
  const attempts: number[] = [];
  for (let second = 0; second < seconds; second++) {
    await backoff.read("source", async () => {
      attempts.push(second);
      return outcomeAt(second);
    });
    vi.advanceTimersByTime(1000);
  }
  return attempts;
}

test("what keeps failing is left alone for longer and longer, up to an hour", async () => {
  expect(await attemptsOver(12_000, () => "failed")).toEqual([
    0, 1, 2, 32, 92, 212, 452, 932, 1892, 3812, 7412, 11_012,
  ]);
});

test("one hang is enough for a rest, and one success ends the rests", async () => {
  expect(
    await attemptsOver(33, (second) => (second === 0 ? "hung" : second === 30 ? { text: "1" } : "failed")),
  ).toEqual([0, 30, 31, 32]);
});

test("a file that is absent is never left alone", async () => {
  expect(await attemptsOver(5, () => "absent")).toEqual([0, 1, 2, 3, 4]);
});
