import { expect, test } from "vitest";
import { Cluster, until } from "../support/cluster.js";
import { forEachRelease } from "./builds.js";

forEachRelease(({ daemonBin }) => {
  test("a survey passes through a released hub, and lists each released node as such", async () => {
    const cluster = new Cluster();
    const hub = await cluster.add({ name: "oldhub", daemonBin });
    const [here, there] = [
      await cluster.add({ name: "here", peers: [hub] }),
      await cluster.add({ name: "there", peers: [hub] }),
    ];
    await cluster.add({ name: "oldleaf", daemonBin, peers: [there] });
    await until(async () => (await here.call("nodes", {})).nodes.length === 4);
    expect(await here.call("fabric.ports", {})).toMatchObject({
      nodes: ["here", "there"],
      absent: [
        { node: "oldhub", status: "old" },
        { node: "oldleaf", status: "old" },
      ],
    });
    // A prolog must not drain a node whose daemon has yet to be upgraded.
    expect((await hub.run(["fabric", "sweep", "--local"])).status).toBe(3);
  });
});
