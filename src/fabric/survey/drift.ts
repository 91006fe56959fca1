// Finds the ports that differ from those in the same position on similar nodes.
import type { ClusterPort, Drift, PortFacts } from "../../protocol/model/fabric.js";
import { compareNaturally } from "../../text/natural-order.js";
import { findPositions, isExpected, type NodePorts, type Position } from "./positions.js";

type Value = Drift["value"];
type Field = "linkLayer" | "rate" | "mtu" | "gids" | "firmware" | "pcieSpeed" | "pcieWidth";

const adapter = ({ model }: PortFacts) => model;
/** A port that is down has a meaningless rate and often no GIDs, and its state has been reported already. */
const link = ({ model, linkLayer, state }: PortFacts) =>
  state === "active" ? `${model} ${linkLayer}` : null;

/** Each field is compared among the ports to which its function gives the same text. */
const comparisons: [Field, (port: PortFacts) => string | null][] = [
  ["linkLayer", adapter],
  ["rate", link],
  ["mtu", link],
  ["gids", (port) => (port.standby ? null : link(port))],
  ["pcieSpeed", adapter],
  ["pcieWidth", adapter],
  ["firmware", adapter],
];

/** In a tie the higher value wins, because a fault lowers a rate, a width or an MTU. */
function commonest(values: Value[]): Value | undefined {
  const counts = new Map<Value, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(
    ([a, ofA], [b, ofB]) => ofB - ofA || compareNaturally(String(b), String(a)),
  )[0]?.[0];
}

function driftsAt({ usual, members, rail }: Position): Drift[] {
  const drifts: Drift[] = [];
  const note = (node: string, { device, port }: PortFacts, field: string, value: Value, usual: Value) => {
    if (value !== usual) drifts.push({ node, device, port, field, value, usual, rail });
  };
  const present = members.flatMap(({ node, port }) => (port ? { node, port } : []));
  const active = present.filter(({ port }) => port.state === "active");
  if (active.length === 0) return [];
  if (rail === null) {
    const idle = present.find(({ port }) => port.state !== "active");
    for (const { node, port } of active) {
      if (idle && isExpected(present.length, members.length))
        note(node, port, "state", "active", idle.port.state);
      else note(node, port, "adapter", "present", "missing");
    }
    return drifts;
  }
  for (const { node, port } of members) {
    if (port) note(node, port, "state", port.state, "active");
    else note(node, usual, "adapter", "missing", "present");
  }
  for (const [field, classOf] of comparisons) {
    for (const name of new Set(present.map(({ port }) => classOf(port)))) {
      const alike = present.flatMap(({ node, port }) =>
        name !== null && classOf(port) === name && port[field] !== null
          ? { node, port, value: port[field] }
          : [],
      );
      const usualValue = commonest(alike.map(({ value }) => value));
      for (const { node, port, value } of alike) note(node, port, field, value, usualValue ?? value);
    }
  }
  return drifts;
}

const byPort = (one: Drift | ClusterPort, other: Drift | ClusterPort) =>
  compareNaturally(one.node, other.node) ||
  compareNaturally(one.device, other.device) ||
  one.port - other.port;

/** Lists every port with its rail, and what differs. The differences that stop traffic come first. */
export function comparePorts(nodes: NodePorts[]): { ports: ClusterPort[]; drifts: Drift[] } {
  const positions = findPositions(nodes);
  const ports = positions.flatMap(({ members, rail }) =>
    members.flatMap(({ node, port }) => (port ? { node, ...port, rail } : [])),
  );
  const fields = ["adapter", "state", ...comparisons.map(([field]) => field)];
  const drifts = positions
    .flatMap(driftsAt)
    .sort((one, other) => fields.indexOf(one.field) - fields.indexOf(other.field) || byPort(one, other));
  return { ports: ports.sort(byPort), drifts };
}
