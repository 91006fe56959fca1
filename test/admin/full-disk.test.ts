import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { codeOf, numbered } from "../daemon/probes.js";
import { daemonBin, Program, startNode, until } from "../support/cluster.js";

test("on a full disk, an administrator can still find the sender, block them and erase their messages", async () => {
  const node = await startNode({ start: false });
  mkdirSync(node.stateDir);
  const script = 'mount -t tmpfs -o size=12m,mode=700 tmpfs "$0" && exec "$@"';
  const namespaces = process.getuid() === 0 ? "-m" : "-rm";
  const command = [process.execPath, daemonBin, ...node.flags];
  await new Program("unshare", [namespaces, "sh", "-c", script, node.stateDir, ...command]).waitFor(
    /"event":"ready"/,
  );
  const flood = () =>
    Promise.all(numbered("x".repeat(2000), 200).map((text) => codeOf(node.send("#flood", text))));
  await until(async () => (await flood()).every((code) => code === "storage"));

  const [{ user, messages }] = (await node.call("admin.usage", {})).users;
  await node.call("admin.block", { user });
  expect(await node.call("admin.deleteFrom", { from: user })).toMatchObject({ count: messages });
  await node.call("admin.unblock", { user });
  await until(() => node.send("#ops", "there is room again"));
});
