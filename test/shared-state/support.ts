import { SimCluster, type Topology } from "../../sim/cluster.js";
import type { SharedDraft } from "../../src/daemon/shared-state/shared-map.js";
import { type TestNode, until } from "../support/cluster.js";

export const dayMs = 86_400_000;

export function draft(key: string, changes: Partial<SharedDraft> = {}): SharedDraft {
  return { space: "note", key, owner: "alice", value: '"text"', expires: null, final: false, ...changes };
}

/** A simulated cluster whose links are up. `released` numbers the nodes that keep no shared state, from 1. */
export function simulate(topology: Topology, count: number, { hubs = 1, released = [], caps = {} } = {}) {
  const cluster = new SimCluster(1);
  cluster.caps = { ...cluster.caps, ...caps };
  for (const number of released) cluster.released.add(`node${number}`);
  cluster.build(topology, count, hubs);
  const run = (ms: number) => void cluster.scheduler.run(ms);
  run(20_000);
  const keepers = () => cluster.nodes.filter(({ shared }) => shared);
  const sum = (field: string) =>
    keepers().reduce((total, { shared }) => total + shared.replica.status()[field], 0);
  return {
    cluster,
    nodes: cluster.nodes,
    run,
    set: (node, key: string, changes = {}) => node.shared.map.write(draft(key, changes), () => {}),
    sizes: () => keepers().map(({ shared }) => shared.map.index.size),
    /** Returns how many bodies and records the nodes sent while `action` ran. */
    costOf(action: () => void) {
      const [bodies, records] = [sum("sentBodies"), sum("sentRecords")];
      action();
      return { bodies: sum("sentBodies") - bodies, records: sum("sentRecords") - records };
    },
    setLinks(up: boolean, diallers = cluster.diallers) {
      for (const dialler of diallers) {
        dialler.blocked = !up;
        if (!up) dialler.link?.break();
      }
    },
  };
}

export const sharedStateOf = async (node: TestNode) => (await node.call("status", {})).sharedState;

export async function untilTokens(node: TestNode, ids: string[]): Promise<void> {
  const listed = async () => (await node.call("token.list", {})).tokens.map(({ id }) => id);
  await until(
    async () => String(await listed()) === String(ids.toSorted()),
    `${ids.length} tokens on ${node.name}`,
  );
}
