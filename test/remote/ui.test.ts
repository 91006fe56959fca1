import { expect, test } from "vitest";
import { noDaemon } from "../cli/shell.js";
import { until } from "../support/cluster.js";
import { openUi } from "../support/terminal.js";
import { makeToken, remoteEnv, startServers } from "./servers.js";

test("the window opens on a conversation that its token may read", async () => {
  const { nodes } = await startServers(1);
  const { token } = await makeToken(nodes, { to: ["#ops"] });
  await nodes[0].send("#ops", "within reach");
  await (await openUi(noDaemon, { env: remoteEnv(nodes, token) })).see("within reach");
});

test("the window moves to the next server with what the user had read, and closes when its token is revoked", async () => {
  const { nodes, token, id } = await startServers(3);
  const [a, b, c] = nodes;
  const roomOn = async (node, name) =>
    (await node.call("rooms", {})).rooms.find((room) => room.name === name);
  // These give the first server higher cursors than the second.
  for (let count = 0; count < 20; count++) await a.send("node1:", "padding");
  await c.call("send", { to: "#ops", text: "read in ops", wait: true });
  await c.call("send", { to: "#dev", text: "unread in dev", wait: true });
  await a.call("mark", { to: "#dev", joined: true });
  const ui = await openUi(noDaemon, { args: ["open", "#ops"], env: remoteEnv([a, b], token) });
  await ui.see("read in ops");
  await ui.enter("/join general");
  await ui.see("#general>");
  await until(async () => (await roomOn(a, "#ops")).unread === 0);
  await ui.enter("said on node1");
  await until(async () => (await b.texts("#general")).length === 1);
  await ui.seeNo("sending…");

  a.freeze();
  await c.call("send", { to: "#ops", text: "missed in ops", wait: ["node2"] });
  await c.call("send", { to: "#general", text: "missed in general", wait: ["node2"] });
  await ui.enter("unanswered");
  await ui.see("sending…");
  await a.kill();
  await ui.see("now uses node2", /may\s+have\s+been\s+stored\s+on\s+node1/, "missed in general");
  await ui.seeInput("unanswered");
  expect(await roomOn(b, "#ops")).toMatchObject({ joined: true, messages: 2, unread: 1 });
  expect(await roomOn(b, "#dev")).toMatchObject({ joined: true, unread: 1 });

  await c.send("#general", "after the move");
  await ui.see("after the move");
  ui.write("\r");
  await until(async () => (await b.texts("#general")).includes("unanswered"));
  for (const text of ["said on node1", "missed in general", "after the move"])
    expect(ui.screen.text.split(text), text).toHaveLength(2);

  await b.call("token.revoke", { id });
  await ui.see(/rdma-chat: .*revoked/);
  expect(await ui.exited).toBe(1);
});
