import { limits } from "../../limits.js";
import { compareNaturally } from "../../text/natural-order.js";

/** Nodes whose names differ only in their digits are usually built alike. */
export const stemOf = (node: string): string => node.replace(/\d+/g, "0");

/** Returns the node, and the few others whose names are closest to its own. */
export function nearest(node: string, nodes: string[]): string[] {
  const sorted = [...new Set([node, ...nodes])].sort(compareNaturally);
  const own = sorted.indexOf(node);
  return sorted
    .map((name, at) => ({
      name,
      distance: Math.abs(at - own) + (stemOf(name) === stemOf(node) ? 0 : sorted.length),
    }))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, limits.localSweepPartners + 1)
    .map(({ name }) => name);
}
