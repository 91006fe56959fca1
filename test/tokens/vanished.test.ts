import { execFileSync, spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { chatBin, daemonBin, Program, startNode, until } from "../support/cluster.js";
import { serving } from "./support.js";

const hasNamespaces = spawnSync("unshare", ["--net", "ip", "link", "set", "lo", "up"]).status === 0;

test.runIf(hasNamespaces)(
  "the daemon drops remote clients that vanish, and those that never log in",
  async () => {
    // The daemon and its clients share a network of their own, whose loopback the test takes down.
    const node = await startNode({ ...serving, start: false });
    const start = ["--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", process.execPath, daemonBin];
    const daemon = new Program("unshare", [...start, ...node.flags]);
    await daemon.waitFor(/"event":"ready"/);
    const inside = ["--net", "--target", String(daemon.pid)];
    const { token } = await node.call("token.create", {});

    const stalled = new Program("nsenter", [...inside, "socat", "-", `TCP:${node.address}`]);
    stalled.child.stdin.write("RDMACHTT");
    expect((await stalled.exited).stdout).toBe("RDMACHTT");

    for (const room of ["#quiet", "#busy"]) {
      const tail = [process.execPath, chatBin, "tail", room, "--server", node.address];
      await node.send(room, "first");
      const reader = new Program("nsenter", [...inside, ...tail, "-n", "1"], {
        env: { RDMA_CHAT_TOKEN: token },
      });
      await reader.waitFor(/first/);
    }
    const clients = async () => (await node.call("status", {})).clients;
    expect(await clients()).toBeGreaterThanOrEqual(3);
    execFileSync("nsenter", [...inside, "ip", "link", "set", "lo", "down"]);
    await node.send("#busy", "never acknowledged");
    await until(async () => (await clients()) === 1, "the clients to be dropped", 2 * limits.remoteSilenceMs);
  },
);
