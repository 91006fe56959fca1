import { userInfo } from "node:os";
import { test } from "vitest";
import { startNode } from "../support/cluster.js";
import { openUi } from "../support/terminal.js";
import { forEachRelease } from "./builds.js";

forEachRelease(({ daemonBin }) => {
  test("one's own window opens against a released daemon", async () => {
    const node = await startNode({ daemonBin });
    const self = `@${userInfo().username}`;
    await node.send(self, "job 7 is done");
    await (await openUi(node, { args: ["open", self] })).see("job 7 is done");
  });
});
