import { limits } from "../../../limits.js";
import { plural } from "../../../text/plural.js";
import { type FlowSpec, priorities, type Topology } from "../scenario.js";
import type { Completion } from "../simulation.js";
import { addressOf } from "../wire.js";
import type { Lines } from "./lines.js";

export function parseFlows(lines: Lines, { nodes, switches }: Topology): FlowSpec[] {
  const head = lines.take("the number of flows");
  head.expectWords(1, "The first line needs 1 value (the number of flows)");
  const count = head.integer(0, "The number of flows", 1, limits.modelFlows);
  const all = plural(count, "flow");
  return Array.from({ length: count }, (_, index) => {
    const line = lines.take(`flow ${index + 1} of ${all}`);
    line.expectWords(
      6,
      "A flow needs 6 values (source, destination, priority, destination port, bytes and start time)",
    );
    const source = line.integer(0, "The source", 0, nodes - 1);
    const destination = line.integer(1, "The destination", 0, nodes - 1);
    const misplaced = [source, destination].find((node) => switches.has(node));
    if (misplaced !== undefined)
      throw line.error(`Node ${misplaced} is a switch, and flows run between hosts.`);
    if (source === destination) throw line.error(`Host ${source} cannot send to itself.`);
    return {
      source,
      destination,
      priority: line.integer(2, "The priority", 0, priorities - 1),
      destinationPort: line.integer(3, "The destination port", 0, 65_535),
      bytes: line.integer(4, "The number of bytes", 1, limits.modelFlowBytes),
      startNs: Math.round(1e9 * line.decimal(5, "The start time in seconds", 0, limits.modelSeconds)),
    };
  });
}

/** Returns a line of the reference's FCT file. */
export function formatCompletion({ spec, sourcePort, ns, idealNs }: Completion): string {
  const [from, to] = [spec.source, spec.destination].map((host) =>
    addressOf(host).toString(16).padStart(8, "0"),
  );
  return `${from} ${to} ${sourcePort} ${spec.destinationPort} ${spec.bytes} ${spec.startNs} ${ns} ${idealNs}\n`;
}
