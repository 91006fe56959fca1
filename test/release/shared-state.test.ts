import { expect, test } from "vitest";
import { sharedStateOf, untilTokens } from "../shared-state/support.js";
import { Cluster } from "../support/cluster.js";
import { forEachRelease } from "./builds.js";

forEachRelease(({ daemonBin }) => {
  test("shared state crosses two released relays, and catches up when the link between them heals", async () => {
    const cluster = new Cluster();
    const leftHub = await cluster.add({ name: "left-hub", daemonBin });
    const rightHub = await cluster.add({ name: "right-hub", daemonBin });
    // Neither of these accepts links, so all that they exchange has to pass through both hubs.
    const left = await cluster.add({ name: "left", peers: [leftHub], args: ["--no-listen"] });
    const right = await cluster.add({ name: "right", peers: [rightHub], args: ["--no-listen"] });
    await cluster.waitForLinks();
    const [fromLeft, fromRight] = [await left.call("token.create", {}), await right.call("token.create", {})];
    // Each change is flooded once. Once that has happened, only a digest can carry it to the other side.
    for (const node of [left, right])
      await expect.poll(async () => (await sharedStateOf(node)).sentRecords, { timeout: 60_000 }).toBe(1);

    rightHub.setPeers([leftHub]);
    await rightHub.reload();
    for (const node of [left, right]) await untilTokens(node, [fromLeft.id, fromRight.id]);
    await right.call("token.revoke", { id: fromLeft.id });
    await untilTokens(left, [fromRight.id]);
    expect((await sharedStateOf(left)).digest).toBe((await sharedStateOf(right)).digest);

    for (const hub of [leftHub, rightHub]) {
      expect(await hub.texts()).toEqual([]);
      expect(hub.logText).not.toContain("protocol error");
    }
  });
});
