import { expect, test } from "vitest";
import { draftOf, Users } from "../../sim/users.js";
import { Witness } from "../../sim/witness.js";
import { World } from "../../sim/world.js";

// Random storms reach this once in thousands of seeds.
test("a relay that skips a gap tells of it before it passes on the sender's next log", () => {
  for (let seed = 1; seed <= 20; seed++) {
    const world = new World(seed);
    world.witness = new Witness(world);
    // So fast that the next log arrives while the skip still waits for its commit.
    world.slowestHopMs = 0.03;
    world.build("chain", 3, 0);
    const { nodes, cables, timeline } = world;
    const [sender, , last] = nodes;
    const users = new Users(world, world.witness);
    const say = (text: string) => {
      users.send(sender, draftOf(text));
      timeline.run(10_000);
    };

    say("heard");
    cables[0].cut = true;
    cables[0].link.break();
    say("pruned");
    sender.prune(0);
    sender.crash(false);
    sender.boot();
    say("after the restart");
    cables[0].cut = false;
    timeline.run(60_000);

    const fates = [...world.witness.fates.values()];
    expect(fates.map(({ durableOn, skippedBy }) => [durableOn.has(last), skippedBy.has(last)])).toEqual([
      [true, false],
      [false, true],
      [true, false],
    ]);
  }
});
