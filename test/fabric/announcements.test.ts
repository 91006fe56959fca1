// The schedule and the seal, which need no fabric. test/lab/discover.test.ts runs them over real multicast.
import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { announcementKeys, seal, unseal } from "../../src/daemon/links/announcement.js";
import { runBeacon } from "../../src/daemon/links/beacon.js";

const [oldKey, newKey] = [randomBytes(32), randomBytes(32)];
const keys = announcementKeys([oldKey]);
const self = { node: "node1", host: "192.0.2.1", port: 7471 };
const other = { node: "node2", host: "192.0.2.2", port: 7471, asks: true };

test("only a holder of the key can read or make an announcement", () => {
  const sealed = seal(other, keys[0]);
  expect(unseal(sealed, announcementKeys([newKey, oldKey]))).toEqual(other);
  expect(unseal(sealed, announcementKeys([newKey]))).toBe("other-key");
  expect(unseal(seal(other, announcementKeys([])[0]), keys)).toBe("other-key");
  expect(sealed.includes("node2")).toBe(false);
});

test("an announcement that is cut short or has any byte changed is refused", () => {
  const sealed = seal(other, keys[0]);
  for (let at = 0; at < sealed.length; at++) {
    const changed = Buffer.from(sealed);
    changed[at] ^= 1;
    for (const datagram of [changed, sealed.subarray(0, at)])
      expect(unseal(datagram, keys)).toBeTypeOf("string");
  }
  expect(unseal(seal({ ...other, host: "a name" }, keys[0]), keys)).toBe("noise");
});

test("the longest announcement fits the smallest MTU", () => {
  const longest = { node: "n".repeat(63), host: Array(8).fill("ffff").join(":"), port: 65_535, asks: false };
  expect(seal(longest, keys[0]).length).toBeLessThanOrEqual(256);
});

function beacon(port = self.port) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const [sent, heard] = [[], []];
  const group = Object.assign(new PassThrough({ objectMode: true }), {
    send: async (data) => void sent.push(unseal(data, keys)),
  });
  const ended = runBeacon(group, { self: { ...self, port }, keys, heard: (what) => heard.push(what) });
  const arrive = (announcement) => group.write({ data: seal(announcement, keys[0]) });
  return { sent, heard, group, ended, arrive };
}

test("announcements slow down to one a minute, and stop with the group", async () => {
  const { sent, group, ended } = beacon();
  await vi.advanceTimersByTimeAsync(80_000);
  expect(sent.map(({ asks }) => asks)).toEqual([true, true, true, false, false, false, false]);
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(sent.length - 7).toBeGreaterThanOrEqual(47);
  expect(sent.length - 7).toBeLessThanOrEqual(60);
  group.end();
  await ended;
  expect(vi.getTimerCount()).toBe(0);
});

test("newcomers are answered, but at most every five seconds", async () => {
  const { sent, arrive } = beacon();
  await vi.advanceTimersByTimeAsync(80_000);
  sent.length = 0;
  for (let tick = 0; tick < 200; tick++) {
    arrive(other);
    await vi.advanceTimersByTimeAsync(100);
    if (tick === 10) expect(sent).toEqual([{ ...self, asks: false }]);
  }
  expect(sent).toHaveLength(4);
});

test("a node ignores its own announcements, but not another node of its name", async () => {
  const { heard, arrive } = beacon();
  arrive({ ...self, asks: true });
  arrive({ ...other, node: self.node });
  await vi.advanceTimersByTimeAsync(1);
  expect(heard).toEqual([{ ...other, node: self.node }]);
});

test("during a flood, only 200 datagrams a second are read", async () => {
  const { heard, arrive } = beacon();
  for (let count = 0; count < 1000; count++) arrive(other);
  await vi.advanceTimersByTimeAsync(999);
  expect(heard).toHaveLength(200);
  await vi.advanceTimersByTimeAsync(1000);
  expect(heard).toHaveLength(400);
});
