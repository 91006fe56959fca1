import { expect, test } from "vitest";
import { Checker } from "../../sim/checker.js";
import { SimCluster } from "../../sim/cluster.js";
import { draftOf, Workload } from "../../sim/workload.js";

// Random runs reach this case only once in thousands of seeds.
test("a relay that skips a gap reports it before it passes on the sender's next log", () => {
  for (let seed = 1; seed <= 20; seed++) {
    const cluster = new SimCluster(seed);
    cluster.checker = new Checker(cluster);
    // The network is so fast that the next log arrives before the skip has been committed.
    cluster.maxHopMs = 0.03;
    cluster.build("chain", 3, 0);
    const { nodes, diallers, scheduler } = cluster;
    const [sender, , last] = nodes;
    const workload = new Workload(cluster, cluster.checker);
    const say = (text: string) => {
      workload.send(sender, draftOf(text));
      scheduler.run(10_000);
    };

    say("heard");
    diallers[0].blocked = true;
    diallers[0].link.break();
    say("pruned");
    sender.prune(0);
    sender.crash(false);
    sender.boot();
    say("after the restart");
    diallers[0].blocked = false;
    scheduler.run(60_000);

    const messages = [...cluster.checker.messages.values()];
    expect(messages.map(({ durableOn, skippedBy }) => [durableOn.has(last), skippedBy.has(last)])).toEqual([
      [true, false],
      [false, true],
      [true, false],
    ]);
  }
});
