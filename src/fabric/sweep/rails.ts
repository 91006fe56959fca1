// Decides which ports a sweep tests, and against which others.
import type { Untested } from "../../protocol/model/fabric.js";
import type { ListeningPort } from "../../protocol/wire/fabric.js";
import { compareNaturally } from "../../text/natural-order.js";
import { findPositions, isExpected, type NodePorts, type Position } from "../survey/positions.js";

/** A port, as one end of paths. */
export interface End {
  node: string;
  device: string;
  port: number;
  /** Why the port cannot work, if its own node already knows. Otherwise it listens at `host` and `listenPort`. */
  defect: string | null;
  host: string;
  listenPort: number;
}

export interface Rail {
  number: number;
  /** Rails of one type should be about equally fast. */
  type: string;
  ends: End[];
}

function defectOf(port: ListeningPort | null, { usual, members }: Position<ListeningPort>): string | null {
  if (!port) return "the adapter is missing";
  if (port.state !== "active" && port.state !== "unknown")
    return `the port is ${port.state === "down" ? "down" : `in state ${port.state}`}`;
  if (port.linkLayer !== usual.linkLayer)
    return `the port is set to ${port.linkLayer}, not ${usual.linkLayer}`;
  // Jobs need no IP address on InfiniBand.
  if (port.address !== null || port.standby || port.linkLayer !== "Ethernet") return null;
  const addressed = members.filter((member) => member.port?.address).length;
  return isExpected(addressed, members.length) ? "the port has no IP address" : null;
}

function whyUntested({ problem, standby }: ListeningPort): string {
  return (
    problem ??
    (standby ? "A bond holds the port in reserve." : "The port has no IP address, which a sweep needs.")
  );
}

export function findRails(nodes: NodePorts<ListeningPort>[]): { rails: Rail[]; untested: Untested[] } {
  const rails = new Map<number, Rail>();
  const untested: Untested[] = [];
  const skip = (node: string, { device, port }: Pick<End, "device" | "port">, reason: string) =>
    untested.push({ node, device, port, reason });
  const alone = "No other node has a working port like it.";

  for (const position of findPositions(nodes)) {
    const { usual, members, rail: number } = position;
    for (const { node, port: found } of members) {
      if (number === null) {
        if (found?.state === "active") skip(node, found, "Most nodes like this one do not use the port.");
        continue;
      }
      const defect = defectOf(found, position);
      if (found && !defect && found.listenPort === null) {
        skip(node, found, whyUntested(found));
        continue;
      }
      const rail = rails.get(number) ?? { number, type: `${usual.model} ${usual.linkLayer}`, ends: [] };
      rails.set(number, rail);
      const { device, port } = found ?? usual;
      rail.ends.push({
        node,
        device,
        port,
        defect,
        host: found?.address ?? "",
        listenPort: found?.listenPort ?? 0,
      });
    }
  }
  for (const { ends } of rails.values()) {
    ends.sort((one, other) => compareNaturally(one.node, other.node));
    const [only, second] = ends.filter(({ defect }) => !defect);
    if (only && !second) skip(only.node, only, alone);
  }
  return { rails: [...rails.values()], untested };
}
