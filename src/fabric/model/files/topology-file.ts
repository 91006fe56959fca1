import { limits } from "../../../limits.js";
import { plural } from "../../../text/plural.js";
import type { LinkSpec, Topology } from "../scenario.js";
import type { Lines } from "./lines.js";

/** `defaultLoss` is for the links that give a loss of 0. */
export function parseTopology(lines: Lines, defaultLoss: number): Topology {
  const head = lines.take("the numbers of nodes, switches and links");
  head.expectWords(3, "The first line needs 3 values (the numbers of nodes, switches and links)");
  const nodes = head.integer(0, "The number of nodes", 2, limits.modelNodes);
  const switchCount = head.integer(1, "The number of switches", 0, Math.min(nodes, limits.modelSwitches));
  const linkCount = head.integer(2, "The number of links", 1, limits.modelLinks);

  const switches = new Set<number>();
  while (switches.size < switchCount) {
    const line = lines.take("the ids of the switches");
    if (switches.size + line.words.length > switchCount)
      throw line.error(
        `This line should list switches, of which the first line announces only ${switchCount}.`,
      );
    for (const at of line.words.keys()) {
      const id = line.integer(at, "A switch's id", 0, nodes - 1);
      if (switches.has(id)) throw line.error(`Switch ${id} is listed twice.`);
      switches.add(id);
    }
  }

  const linkedHosts = new Set<number>();
  const links = Array.from({ length: linkCount }, (_, index): LinkSpec => {
    const line = lines.take(`link ${index + 1} of ${plural(linkCount, "link")}`);
    line.expectWords(5, "A link needs 5 values (both ends, a rate, a delay and a chance of loss)");
    const ends = [0, 1].map((at) => line.integer(at, "A link's end", 0, nodes - 1)) as [number, number];
    if (ends[0] === ends[1]) throw line.error(`The link joins node ${ends[0]} to itself.`);
    for (const host of ends.filter((node) => !switches.has(node))) {
      if (linkedHosts.has(host))
        throw line.error(
          `Host ${host} has a second link, which is not supported. If it is a switch, list it as one.`,
        );
      linkedHosts.add(host);
    }
    const loss = line.decimal(4, "The chance of loss", 0, 1) || defaultLoss;
    return { ends, rate: line.rate(2, "The link's rate"), delayNs: line.delay(3, "The link's delay"), loss };
  });
  return { nodes, switches, links };
}
