import { expect, test } from "vitest";
import { Cable } from "../../sim/cable.js";
import { SimNode } from "../../sim/node.js";
import { World } from "../../sim/world.js";

function chainOfThree() {
  const world = new World(1);
  world.build("chain", 3, 0);
  world.timeline.run(10_000);
  return world;
}

test.each([0, 600_000, -600_000])(
  "namesakes that are not neighbours are both told, with clocks %i ms apart",
  (ms) => {
    const world = chainOfThree();
    const [first, middle, last] = world.nodes;
    const twin = new SimNode(first.name, world);
    twin.clockErrorMs = ms;
    twin.crash(false);
    twin.boot();
    new Cable(twin, last, world);

    expect(
      world.timeline.run(60_000, () => world.timeline.silent),
      "their quarrel ends",
    ).toBe(true);
    expect([first, twin, middle].map(({ replica }) => replica.directory.hasDuplicateName)).toEqual([
      true,
      true,
      false,
    ]);
  },
);

test("a node that restarts again and again, each time with a slower clock, is no namesake", () => {
  const { nodes, timeline } = chainOfThree();
  const [first, , last] = nodes;
  for (let round = 0; round < 5; round++) {
    first.crash(false);
    first.clockErrorMs -= 600_000;
    first.boot();
    timeline.run(10_000);
    expect(last.starts.get(first.name)).toBe(first.start);
    expect(first.replica.directory.hasDuplicateName).toBe(false);
  }
});

test.each([1, 2, 3, 4])(
  "a restart that repeats its last record's version is still heard of (seed %i)",
  (seed) => {
    const world = new World(seed);
    world.build("chain", 4, 0);
    const { nodes, timeline, cables } = world;
    const [first, second, , last] = nodes;
    timeline.run(10_000);

    // Only the far half of the chain remembers the first start, whose clock the second then repeats.
    cables[1].cut = true;
    for (const node of [first, second]) node.crash(false);
    first.clockErrorMs = -timeline.now;
    for (const node of [first, second]) node.boot();
    timeline.run(10_000);
    cables[1].cut = false;
    timeline.run(10_000);
    expect(last.starts.get(first.name)).toBe(first.start);
  },
);
