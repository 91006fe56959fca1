import { expect, test } from "vitest";
import { WorkerQueue } from "../../src/daemon/store/workers/worker-queue.js";
import { limits } from "../../src/limits.js";
import { codeOf } from "../daemon/probes.js";
import { cleanUp, startNode } from "../support/cluster.js";

test("a quick task is answered while slow ones of the same user and of another are under way", async () => {
  const released = new Int32Array(new SharedArrayBuffer(4));
  const queue = new WorkerQueue(new URL("turns-worker.js", import.meta.url), released);
  cleanUp(() => queue.close());
  const slow = ["ana", ...Array(100).fill("bob")].map((user) => queue.run(user, "slow", null));
  for (const user of ["ana", "cy"]) expect(await queue.run(user, "quick", null)).toBe("quick");
  Atomics.store(released, 0, 1);
  expect(await Promise.all(slow)).toEqual(Array(101).fill("slow"));
});

test("a user at the limit of rooms has each one counted, and can set a marker in each but no more", async () => {
  const node = await startNode();
  const { user } = await node.call("status", {});
  const rooms = Array.from({ length: limits.conversationsPerUser }, (_, n) => `#room${n}`);
  const forEachRoom = async (call) => {
    for (let start = 0; start < rooms.length; start += 500)
      await Promise.all(rooms.slice(start, start + 500).map(call));
  };
  await forEachRoom((to) =>
    node.call("import", { to, from: "ada@far", via: "east", key: to, text: `hi ${user}` }),
  );
  const listed = await node.call("rooms", {});
  expect(listed.rooms.filter(({ unread, mentions }) => unread === 1 && mentions === 1)).toHaveLength(
    rooms.length,
  );

  await forEachRoom((to) => node.call("mark", { to, read: listed.cursor }));
  expect((await node.call("rooms", {})).rooms.filter(({ unread }) => unread > 0)).toEqual([]);
  expect(await codeOf(node.call("mark", { to: "#more", joined: true }))).toBe("limit");
  await node.call("mark", { to: "#room0", joined: true });
});
