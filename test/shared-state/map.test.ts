import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { dayMs, draft, simulate } from "./support.js";

const failsWith = (code: string, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

test("a record is visible at once, is answered after its fsync, and then survives a power cut", () => {
  const { nodes, run } = simulate("mesh", 1);
  const [node] = nodes;
  const heard = [];
  node.shared.map.watch("note", ({ key }) => heard.push(key));
  let durable = false;
  node.shared.map.write(draft("a"), () => {
    durable = true;
  });
  expect([node.shared.map.get("note", "a").value, heard, durable]).toEqual(['"text"', ["a"], false]);
  run(100);
  expect([durable, node.disk.synced]).toEqual([true, node.disk.journal.length]);
  node.crash(true);
  node.boot();
  expect(node.shared.map.ownedBy("note", "alice")).toMatchObject([draft("a")]);
  expect(node.shared.map.ownedBy("note", "bob")).toEqual([]);
});

test.each([
  ["too_large", { value: "é".repeat(limits.sharedValueBytes / 2 + 1) }],
  ["invalid", { key: "k".repeat(limits.sharedKeyLength + 1) }],
  ["invalid", { value: '"\ud800"' }],
  ["invalid", { expires: 1.5 }],
  ["invalid", { expires: Number.NaN }],
])("a record that peers would ignore is refused with %s", (code, changes) => {
  const { nodes, set, sizes } = simulate("mesh", 1);
  expect(() => set(nodes[0], "a", changes)).toThrow(failsWith(code));
  expect(sizes()).toEqual([0]);
});

test("a user at the cap can still change, remove and revoke, and holds up no other user or space", () => {
  const { nodes, set, run } = simulate("mesh", 1, { caps: { sharedRecordsPerUser: 2 } });
  const [node] = nodes;
  set(node, "a");
  set(node, "b", { expires: node.process.now() + 1000 });
  expect(() => set(node, "c")).toThrow(failsWith("limit", /alice has 2 note records/));
  set(node, "a", { value: '"a longer text"' });
  set(node, "c", { owner: "bob" });
  set(node, "c", { space: "other" });
  set(node, "revoked", { final: true });
  run(2000);
  set(node, "after b has expired");
  set(node, "a", { value: null });
  set(node, "after a was removed");
  expect(() => set(node, "one more")).toThrow(failsWith("limit"));
});

test("removals count against a user's bytes, and a full map leaves each space some room", () => {
  const caps = { sharedBytesPerUser: 1200, sharedBytes: 2000, sharedBytesPerSpace: 600 };
  const { nodes, set } = simulate("mesh", 1, { caps });
  const [node] = nodes;
  for (const key of ["a", "b"]) set(node, key, { value: null });
  expect(() => set(node, "c")).toThrow(failsWith("limit", /records of alice/));
  set(node, "c", { owner: "bob" });
  expect(() => set(node, "d", { owner: "carol" })).toThrow(failsWith("limit", /cluster's shared state/));
  set(node, "c", { owner: "bob", final: true, value: '"a revocation may even grow"' });
  set(node, "d", { space: "block" });
});

test("a full disk refuses a new record, and a revocation takes effect and is saved later", () => {
  const { nodes, set, run } = simulate("mesh", 2);
  const [node, peer] = nodes;
  set(node, "token");
  node.disk.space = "full";
  expect(() => set(node, "new")).toThrow();
  expect(node.shared.map.get("note", "new")).toBeUndefined();
  for (const _ of [1, 2])
    expect(() => set(node, "token", { final: true })).toThrow(failsWith("storage", /in force/));
  run(1000);
  for (const { shared } of [node, peer]) expect(shared.map.get("note", "token").final).toBe(true);
  expect(node.shared.map.warnings).toEqual([expect.stringContaining("The disk has refused")]);
  node.disk.space = "nearly full";
  run(5000);
  expect(node.shared.map.warnings).toEqual([]);
  expect(node.disk.loadShared().records).toMatchObject([{ record: { final: true } }]);
});

test("a life counts only the time that the daemon runs, across restarts and jumps of the clock", () => {
  const { nodes, set, run, sizes } = simulate("mesh", 1);
  const [node] = nodes;
  set(node, "token", { expires: node.process.now() + 10 * dayMs });
  set(node, "removed", { value: null });
  set(node, "for good");
  node.clockErrorMs = 1000 * dayMs;
  set(node, "token", { ...node.shared.map.get("note", "token"), final: true });
  const sizeAfter = (days: number) => {
    run(days * dayMs);
    node.shared.map.close();
    node.crash(false);
    run(100 * dayMs);
    node.boot();
    return sizes()[0];
  };
  expect([10, 2, 17, 2, 1000].map(sizeAfter)).toEqual([3, 2, 2, 1, 1]);
});

test("a revocation outlasts its life while the node's clock says that the token has not expired", () => {
  const { nodes, set, run, sizes } = simulate("mesh", 1);
  const [node] = nodes;
  set(node, "token", { expires: node.process.now() + dayMs, final: true });
  node.clockErrorMs = -10 * dayMs;
  const sizeAfter = (days: number) => {
    run(days * dayMs);
    node.shared.map.tidy();
    return sizes()[0];
  };
  expect([5, 5, 2].map(sizeAfter)).toEqual([1, 1, 0]);
});
