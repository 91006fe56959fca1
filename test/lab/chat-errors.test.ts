import { beforeAll, describe, expect, test } from "vitest";
import { newKey } from "../support/cluster.js";
import { lab, skipsLabOnly } from "../support/lab.js";
import { LabNode } from "../support/lab-cluster.js";

describe.skipIf(skipsLabOnly)("a link that cannot come up", () => {
  const [here, there] = lab.guests;
  const dialler = new LabNode(here, { args: ["--listen", `0.0.0.0:${here.port}`] });
  const stranger = new LabNode(there, { key: newKey() });
  const cases = [
    { cause: "a wrong key", address: stranger.address, words: /keys differ/i },
    {
      cause: "nobody listening",
      address: `${there.address}:${there.port + 1}`,
      words: /nobody|nothing.*listen/i,
    },
    {
      cause: "an unknown host",
      address: `no-such-node.invalid:${there.port}`,
      words: /no-such-node\.invalid.*resolve/,
    },
    {
      cause: "an address with no RDMA device",
      address: `${there.plainAddress}:${there.port}`,
      words: /no RDMA device/,
    },
  ];
  beforeAll(async () => {
    dialler.peers = cases.map(({ address }) => address);
    await Promise.all([dialler.start(), stranger.start()]);
  });

  test.each(cases)("says so for $cause", async ({ address, words }) => {
    dialler.explainFailure();
    const { error, node, transport } = await dialler.waitForPeer(address, (peer) => words.test(peer.error));
    expect({ node, transport }).toEqual({ node: null, transport: null });
    const { stdout } = await dialler.run(["peers"]);
    expect(stdout.replace(/\s+/g, " ")).toContain(error);
  });
});
