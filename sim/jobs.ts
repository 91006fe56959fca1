import { deleteKindCode } from "../src/protocol/model/entry.js";
import { formatMessageId } from "../src/protocol/model/ids.js";
import type { SimCluster } from "./cluster.js";
import type { SimNode } from "./node.js";

const retryMs = 500;

/** A job that calls its heartbeat four times in each period, as `rdma-chat run --heartbeat` does. */
export class SimJob {
  /** While this is false the job makes no calls, as if it had been killed or suspended. */
  running = true;

  constructor(
    private readonly cluster: SimCluster,
    readonly node: SimNode,
    readonly name: string,
    readonly withinMs: number,
    readonly user = "alice",
  ) {
    cluster.scheduler.after(cluster.random.int(0, withinMs / 4), () => this.#beat());
  }

  /** Its daemon must be up. */
  end(): void {
    this.running = false;
    this.node.shared?.heartbeats.end({ user: this.user, to: "#ops", name: this.name }, () => {});
  }

  #beat(): void {
    const { node, user, name, withinMs } = this;
    const calls = this.running && node.process.responsive;
    if (calls) node.shared?.heartbeats.beat({ user, to: "#ops", name, withinMs, keepMs: 0 }, () => {});
    this.cluster.scheduler.after(calls || !this.running ? withinMs / 4 : retryMs, () => this.#beat());
  }
}

export interface Reports {
  /** The alerts that stand, the alerts that were withdrawn, and the recoveries. */
  alerts: number;
  withdrawn: number;
  recoveries: number;
}

/** Counts what a node has stored about each heartbeat, by name. */
export function reportsOn({ disk }: SimNode): Map<string, Reports> {
  const stored = [...disk.logs.values()].flatMap(({ id, entries }) =>
    entries.flatMap((entry, seq) => (entry ? { ...entry, id: formatMessageId(id, seq) } : [])),
  );
  const deleted = new Set(stored.filter(({ kind }) => kind === deleteKindCode).map(({ ref }) => ref));
  const reports = new Map<string, Reports>();
  for (const { id, text, level } of stored) {
    const name = /heartbeat from (\S+)/.exec(text)?.[1];
    if (name === undefined) continue;
    const counts = reports.get(name) ?? { alerts: 0, withdrawn: 0, recoveries: 0 };
    reports.set(name, counts);
    counts[level !== "error" ? "recoveries" : deleted.has(id) ? "withdrawn" : "alerts"]++;
  }
  return reports;
}
