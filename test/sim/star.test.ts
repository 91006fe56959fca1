import { expect, test } from "vitest";
import { restartStar } from "../../sim/star.js";

/** This stops at 128 nodes, because `npm run sim -- --star 1024` takes minutes and gigabytes. */
test("a star on 4 hubs converges after all restart at once, and a leaf's traffic grows only with the nodes", () => {
  const [small, large] = [restartStar(32), restartStar(128)];
  expect(large.convergedMs).toBeLessThan(10_000);
  expect(large.leaf.wireBytes / small.leaf.wireBytes).toBeLessThan(5);
});
