import { expect, test } from "vitest";
import { startCluster, until } from "../support/cluster.js";

test("three nodes end with the same room in the same order", async () => {
  const { nodes } = await startCluster(3);
  await Promise.all(nodes.flatMap((node) => Array.from({ length: 200 }, (_, n) => node.send("#ops", `${node.name} ${n}`))));
  for (const node of nodes) await until(async () => (await node.history("#ops")).length === 600);
  const [first, ...rest] = await Promise.all(nodes.map((node) => node.texts("#ops")));
  for (const texts of rest) expect(texts).toEqual(first);
  expect(first.filter((text) => text.startsWith("node2"))).toEqual(Array.from({ length: 200 }, (_, n) => `node2 ${n}`));
});
