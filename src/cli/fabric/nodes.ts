// How the fabric commands take nodes and list them.
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { AbsentNode } from "../../protocol/model/fabric.js";
import { escapeControls } from "../../text/display.js";
import { expandHostlist, foldHostlist } from "../../text/hostlist.js";
import { paint, print, printJson } from "../shared/output.js";

export const hostsHelp = "HOSTS is a Slurm hostlist, and the default is every node that this one knows of.";

export function parseHosts(operands: string[]): string[] | undefined {
  if (operands.length === 0) return undefined;
  const nodes = expandHostlist(operands.join());
  if (nodes.length > limits.fabricNodes)
    throw usageError(`Name at most ${limits.fabricNodes} nodes, not ${nodes.length}.`);
  return nodes;
}

/** Nearly every adapter has one port, so only a later port's number is worth showing. */
export function portLabel({ device, port }: { device: string; port: number }): string {
  return port === 1 ? device : `${device}/${port}`;
}

/** Merges the items that are the same apart from their node, and gives each group a hostlist. The order is kept. */
export function foldNodes<T extends { node: string }>(
  items: T[],
  keyOf: (item: T) => unknown,
): (T & { hosts: string })[] {
  const groups = new Map<string, { first: T; nodes: string[] }>();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.get(key)?.nodes.push(item.node)) groups.set(key, { first: item, nodes: [item.node] });
  }
  return [...groups.values()].map(({ first, nodes }) => ({ ...first, hosts: foldHostlist(nodes) }));
}

export function printAbsent(absent: AbsentNode[], json: boolean | undefined): void {
  if (json) for (const node of absent) printJson({ type: "node", ...node });
  else {
    for (const { hosts, reason } of foldNodes(absent, (node) => node.reason))
      print(paint("yellow", escapeControls(`No answer from ${hosts}. ${reason}`)));
  }
}

/** Throws if no node answered, so that nobody takes that for a clean result. */
export function requireAnswer(
  { nodes, absent }: { nodes: string[]; absent: AbsentNode[] },
  json: boolean | undefined,
): void {
  if (nodes.length > 0) return;
  printAbsent(absent, json);
  throw new ChatError("unreachable", "No node answered, so nothing was checked.");
}
