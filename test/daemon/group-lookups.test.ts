import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Groups } from "../../src/daemon/system/groups.js";
import { limits } from "../../src/limits.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp() {
  const directory = { state: "up", calls: 0 };
  const answer = async (value) => {
    directory.calls++;
    if (directory.state === "failing") throw new Error("down");
    return directory.state === "hanging" ? new Promise(() => {}) : value;
  };
  const groups = new Groups({
    groupIdsOf: () => answer([7]),
    findGroup: (name) => answer(name === "team" ? { name, gid: 7 } : null),
  });
  return { directory, groups };
}

test("a busy user costs a few look-ups, and never waits again", async () => {
  const { directory, groups } = setUp();
  await Promise.all(Array.from({ length: 1000 }, () => groups.isMember("ann", "team")));
  expect(directory.calls).toBe(2);
  for (let second = 0; second < 65; second++) {
    expect(groups.find("ann", "team")).toBe("team");
    await vi.advanceTimersByTimeAsync(1000);
  }
  expect(directory.calls).toBe(14);
});

test.each(["failing", "hanging"])("an answer expires on time while the directory is %s", async (state) => {
  const { directory, groups } = setUp();
  await groups.isMember("ann", "team");
  directory.state = state;
  await vi.advanceTimersByTimeAsync(limits.membershipMs - 1);
  expect(groups.knownMembership("ann", "team")).toBe(true);
  await vi.advanceTimersByTimeAsync(1);
  expect(groups.readerFor("ann", "node1").isMember("team")).toBe(false);
  await vi.advanceTimersByTimeAsync(limits.groupLookupMs);
  expect(groups.refresh("ann", ["team"])).toBeUndefined();
  await expect(groups.isMember("ann", "team")).rejects.toMatchObject({ code: "unreachable" });
});

test("a directory that failed is asked again", async () => {
  const { directory, groups } = setUp();
  directory.state = "failing";
  await expect(groups.isMember("ann", "team")).rejects.toMatchObject({ code: "unreachable" });
  directory.state = "up";
  await vi.advanceTimersByTimeAsync(1000);
  groups.knownMembership("ann", "team");
  await vi.advanceTimersByTimeAsync(0);
  expect(await groups.isMember("ann", "team")).toBe(true);
});

test("one user cannot queue look-ups without end, and the limit holds up nobody else", async () => {
  const { directory, groups } = setUp();
  directory.state = "hanging";
  for (let n = 0; n < limits.groupLookupsPerUser; n++) groups.isMember("eve", `g${n}`).catch(() => {});
  await expect(groups.isMember("eve", "one-more")).rejects.toMatchObject({ code: "limit" });
  directory.state = "up";
  expect(await groups.isMember("ann", "team")).toBe(true);
});
