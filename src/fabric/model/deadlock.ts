import type { Port } from "./port.js";
import { priorities } from "./scenario.js";

export interface Deadlock {
  priority: number;
  /** Each of these switches is paused by the next, and the last by the first. */
  switches: number[];
}

/** Call this when no packet can move. A paused port is then waiting for packets that it sent into another paused port. */
export function findDeadlock(portsOf: readonly (readonly Port[])[]): Deadlock | null {
  for (let priority = 0; priority < priorities; priority++) {
    const waitsFor = new Map<Port, Port>();
    for (const port of portsOf.flat()) {
      if (!port.isSwitch || (port.paused & (1 << priority)) === 0) continue;
      for (const { ingress } of port.queues.packetsAt(priority)) waitsFor.set((ingress as Port).peer, port);
    }
    const walked = new Set<Port>();
    for (const start of waitsFor.keys()) {
      const trail: Port[] = [];
      let port: Port | undefined = start;
      for (; port && !walked.has(port); port = waitsFor.get(port)) {
        walked.add(port);
        trail.push(port);
      }
      const loopStart = port ? trail.indexOf(port) : -1;
      if (loopStart >= 0) return { priority, switches: trail.slice(loopStart).map(({ node }) => node) };
    }
  }
  return null;
}
