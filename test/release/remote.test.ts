import { expect, test } from "vitest";
import { textsOf } from "../cli/shell.js";
import { makeToken, runRemote, spawnRemote } from "../remote/servers.js";
import { Cluster, until } from "../support/cluster.js";
import { forEachRelease } from "./builds.js";

forEachRelease(({ daemonBin }) => {
  test("a remote reader passes over a released node, and keeps its place in that node's messages", async () => {
    const cluster = new Cluster();
    const old = await cluster.add({ name: "old", daemonBin });
    const a = await cluster.add({ peers: [old], args: ["--remote-clients"] });
    const b = await cluster.add({ peers: [old], args: ["--remote-clients"] });
    await cluster.waitForLinks();
    const { token } = await makeToken([a, b]);
    await old.call("send", { to: "#ops", text: "before", wait: 2 });
    const tail = spawnRemote([old, a, b], token, ["tail", "#ops", "--json"]);
    await until(async () => (await old.call("who", {})).people.some(({ node }) => node === a.name));
    const { id } = await old.call("send", { to: "#ops", text: "one", wait: 2 });
    await tail.waitFor(/"one"/);
    await a.kill();
    await old.call("send", { to: "#ops", text: "two", replace: id });
    await tail.waitFor(/"two".*\n/);
    expect(textsOf(tail)).toEqual(["one", "two"]);
    expect(await runRemote([old], token, ["who"])).toMatchObject({
      status: 3,
      stderr: expect.stringMatching(/too old/),
    });
  });
});
