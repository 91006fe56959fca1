import { expect, test } from "vitest";
import { untilTexts } from "../daemon/probes.js";
import { Cluster, until } from "../support/cluster.js";
import { failure, remote, serving } from "../tokens/support.js";
import { forEachRelease } from "./builds.js";

forEachRelease(({ daemonBin }) => {
  test("tokens, their messages and their revocation pass through a released relay, which accepts none", async () => {
    const cluster = new Cluster();
    const relay = await cluster.add({ name: "old", daemonBin });
    const first = await cluster.add({ ...serving, peers: [relay] });
    const second = await cluster.add({ ...serving, peers: [relay] });
    await cluster.waitForLinks();
    const { id, token } = await first.call("token.create", { sendOnly: true });
    const sent = await (await remote(first, token)).call("send", { to: "#ops", text: "10%" });
    await untilTexts(second, "#ops", ["10%"]);
    const { call, ended } = await until(() => remote(second, token));
    await call("send", { to: "#ops", text: "100%", replace: sent.id });
    for (const node of cluster.nodes) await untilTexts(node, "#ops", ["100%"]);
    expect(JSON.stringify(await relay.history())).not.toContain(id);

    expect(await failure(remote(relay, token))).toMatchObject({
      code: "no_daemon",
      message: expect.stringContaining("too old to accept remote clients"),
    });
    expect(await relay.run(["token", "create"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("older than this client"),
    });
    const client = await relay.connect();
    const pipelined = [client.call("authenticate", { token }), client.send("#ops", "with other rights")];
    for (const error of await Promise.all(pipelined.map(failure))) expect(error.code).toBe("unknown_method");
    expect(await relay.texts()).toEqual(["100%"]);

    await first.call("token.revoke", { id });
    expect((await ended).data).toEqual({ tokenRefused: "revoked" });
  });
});
